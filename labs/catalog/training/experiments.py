"""A small transformer with random weights, trained for one step."""

import itertools
import math
import random

import torch
import torch.nn.functional as F
from torch import nn

from labs.authoring import Experiment


def attention_by_hand(q, k, v, causal):  # Each is [batch, heads, sequence, 64].
    scores = q @ k.mT / math.sqrt(64)
    if causal:
        scores = scores + torch.full_like(scores[0, 0], -math.inf).triu(1)
    return scores.softmax(-1) @ v


class Block(nn.Module):
    def __init__(self, width, causal=False, fused_attention=False, dropout=0.0):
        super().__init__()
        self.causal, self.fused_attention, self.drop = causal, fused_attention, nn.Dropout(dropout)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)

    def forward(self, x):  # [batch, sequence, width]
        q, k, v = (part.unflatten(-1, (-1, 64)).transpose(1, 2) for part in self.qkv(x).chunk(3, -1))
        if self.fused_attention:
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=self.causal)
        else:
            mixed = attention_by_hand(q, k, v, self.causal)
        x = self.first_norm(x + self.drop(self.out(mixed.transpose(1, 2).flatten(2))))
        return self.second_norm(x + self.drop(self.down(F.gelu(self.up(x)))))


def sixteen_bits():
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


layer = Experiment()


@layer.inputs
def block_and_batch(batch, sequence, variant, device):
    dtype = sixteen_bits() if variant == "half" else torch.float32
    with device:
        x = torch.randn(batch, sequence, 1024, dtype=dtype, requires_grad=True)
        return Block(1024, dropout=0.1).to(dtype), x, torch.randn_like(x)


def forward_and_backward(block, x, gradient):
    return torch.autograd.grad(block(x), [x, *block.parameters()], gradient)


@layer.variant
def fp32():
    return forward_and_backward


@layer.variant
def half():
    return forward_and_backward


LETTERS = "abcdefghijklmnop"
PIECES = {"".join(piece): index for index, piece in enumerate(itertools.product(LETTERS, repeat=3))}


def tokenise(texts):
    """Takes the longest piece that matches, in plain Python, as a first data loader often does."""
    rows = []
    for text in texts:
        rows.append([])
        while text:
            length = next(length for length in range(16, 0, -1) if text[:length] in PIECES)
            rows[-1].append(PIECES[text[:length]])
            text = text[length:]
    return torch.tensor(rows)


RUNGS = ["plain", "loading", "mixed", "fused_adam", "fused_attention", "compiled"]
ladder = Experiment()


@ladder.inputs
def texts(batch, sequence):
    return (["".join(random.Random(row).choices(LETTERS, k=3 * (sequence + 1))) for row in range(batch)],)


def training_step(variant, inputs, width, device):
    """Each rung keeps the changes of those before it."""
    has = RUNGS[: RUNGS.index(variant) + 1]
    with device:
        blocks = [Block(width, causal=True, fused_attention="fused_attention" in has) for _ in range(4)]
        model = nn.Sequential(nn.Embedding(len(PIECES), width), *blocks, nn.Linear(width, len(PIECES)))
    style = {"fused": True} if "fused_adam" in has else {"foreach": False}
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-6, **style)
    dtype = sixteen_bits() if "mixed" in has and device.type == "cuda" else None

    def loss_of(tokens):
        with torch.autocast(device.type, dtype, enabled=dtype is not None):
            return F.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())

    if "compiled" in has:
        loss_of = torch.compile(loss_of, fullgraph=True, dynamic=False)
    # What a DataLoader's worker processes would have ready and waiting.
    ready = tokenise(*inputs).pin_memory() if device.type == "cuda" else tokenise(*inputs)

    def step(texts):
        tokens = ready if "loading" in has else tokenise(texts)
        loss = loss_of(tokens.to(device, non_blocking=True))
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    return step


@ladder.variant
def plain(inputs, width, device):
    return training_step("plain", inputs, width, device)


@ladder.variant
def loading(inputs, width, device):
    return training_step("loading", inputs, width, device)


@ladder.variant
def mixed(inputs, width, device):
    return training_step("mixed", inputs, width, device)


@ladder.variant
def fused_adam(inputs, width, device):
    return training_step("fused_adam", inputs, width, device)


@ladder.variant
def fused_attention(inputs, width, device):
    return training_step("fused_attention", inputs, width, device)


@ladder.variant
def compiled(inputs, width, device):
    return training_step("compiled", inputs, width, device)
