"""Cause: Unpacking the 4-bit weights takes six elementwise operators and copies, and each one reads and
writes the whole matrix. Together they cost several times the product.
Fix: Compile the unpacking into one kernel.
Reported: https://github.com/pytorch/pytorch/issues/115985
"""

import torch
import torch.nn.functional as F

GROUP = 64


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, d, depth = size(device, (16, 8192, 6), (2, 64, 2))
    like = {"device": device, "dtype": torch.bfloat16}
    groups = d * d // GROUP
    layers = []
    for _ in range(depth):
        packed = torch.randint(256, (groups // 2, GROUP), device=device, dtype=torch.uint8)
        scales = (torch.rand(groups, 1, **like) + 0.5) / (5 * d**0.5)
        layers.append((packed, torch.rand(groups, 1, **like) + 7, scales))
    return torch.randn(n, d, **like), layers


def weight_of(packed, zeros, scales):
    levels = torch.cat([packed >> 4, packed & 15])
    values = levels.to(scales.dtype)
    return (values - zeros) * scales


def run(x, layers, weight_of=weight_of):
    d = x.shape[1]
    for layer in layers:
        weight = weight_of(*layer).view(d, d)
        x = x + F.silu(F.linear(F.rms_norm(x, [d]), weight))
    return x


def fixed_inputs(device):
    return *inputs(device), torch.compile(weight_of)


def fixed_run(x, layers, weight_of):
    return run(x, layers, weight_of)
