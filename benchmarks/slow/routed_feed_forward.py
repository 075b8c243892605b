"""Cause: Every expert multiplies every token, though the router has scaled fifteen of each token's sixteen
copies to zero.
Fix: Sort the tokens by expert, and give each expert only its own.
Reported: https://github.com/huggingface/transformers/issues/37325
"""

import torch
import torch.nn.functional as F


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, d, count = size(device, (8192, 2048, 16), (32, 8, 4))
    like = {"device": device, "dtype": torch.bfloat16}
    shapes = (d, count), (count, d, 2 * d), (count, d, d)
    return torch.randn(n, d, **like), *(torch.randn(shape, **like) / d**0.5 for shape in shapes)


def run(x, router, gate_up, down):
    normed = F.rms_norm(x, x.shape[1:])
    logits = normed @ router
    best, picks = logits.max(1, keepdim=True)
    weights = torch.full_like(logits, -torch.inf).scatter_(1, picks, best).sigmoid()
    routed = weights.T.contiguous()[:, :, None] * normed
    gate, up = torch.bmm(routed, gate_up).chunk(2, 2)
    outputs = torch.bmm(F.silu(gate) * up, down)
    return x + outputs.sum(0)


def fixed_run(x, router, gate_up, down):
    normed = F.rms_norm(x, x.shape[1:])
    best, picks = (normed @ router).max(1)
    order = picks.argsort()
    groups = (best.sigmoid()[:, None] * normed)[order].split(picks.bincount(minlength=len(down)).tolist())
    outputs = []
    for group, first, second in zip(groups, gate_up, down, strict=True):
        gate, up = (group @ first).chunk(2, 1)
        outputs.append((F.silu(gate) * up) @ second)
    return x.index_add(0, order, torch.cat(outputs))
