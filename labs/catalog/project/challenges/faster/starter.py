import math

import torch
import torch.nn.functional as F
from torch import nn


def gelu(x):  # GPT-2's form of GELU, with tanh.
    return 0.5 * x * (1 + torch.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def attention(q, k, v):  # Each is [batch, heads, sequence, head size].
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    future = torch.ones(scores.shape[-2:], dtype=torch.bool, device=q.device).triu(1)
    scores = scores.masked_fill(future, -math.inf)
    return scores.softmax(-1) @ v


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):  # [batch, sequence, width]
        qkv = self.qkv(self.first_norm(x)).unflatten(-1, (3, self.heads, -1))
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        x = x + self.out(attention(q, k, v).transpose(1, 2).flatten(2))
        return x + self.down(gelu(self.up(self.second_norm(x))))


class GPT(nn.Module):
    def __init__(self, config):
        super().__init__()
        width = config["width"]
        self.tokens = nn.Embedding(config["vocabulary"], width)
        self.positions = nn.Embedding(config["sequence"], width)
        self.blocks = nn.ModuleList(Block(width, config["heads"]) for _ in range(config["layers"]))
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, config["vocabulary"])

    def forward(self, tokens):
        x = self.tokens(tokens) + self.positions.weight
        for block in self.blocks:
            x = block(x)
        return self.head(self.norm(x))  # [batch, sequence, vocabulary]


def setup(weights, config):
    """Not timed. `config` also has the "batch" size."""
    with torch.device(config["device"]):
        model = GPT(config)
    model.load_state_dict(weights)
    optimiser = torch.optim.Adam(model.parameters(), config["learning_rate"])
    return model, optimiser


def solve(state, tokens):
    """One step on tokens of [batch, sequence + 1]. The loss is from before the update."""
    model, optimiser = state
    logits = model(tokens[:, :-1])
    loss = F.cross_entropy(logits.transpose(1, 2), tokens[:, 1:])  # It wants the classes second.
    optimiser.zero_grad()
    loss.backward()
    for name, weight in model.named_parameters():
        if not torch.isfinite(weight.grad).all():
            raise ValueError(f"The gradient of {name} is not finite.")
    optimiser.step()
    return loss.detach()
