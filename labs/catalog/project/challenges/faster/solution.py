from functools import cache

import torch
import torch.nn.functional as F
from torch import nn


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
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)  # It stores no scores.
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.second_norm(x)), approximate="tanh"))  # One kernel.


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


def pad(head):
    """Tensor cores want aligned sizes. The new classes get so low a bias that their probability is zero."""
    extra = -len(head.weight) % 64
    head.weight = nn.Parameter(F.pad(head.weight.detach(), (0, 0, 0, extra)))
    head.bias = nn.Parameter(F.pad(head.bias.detach(), (0, extra), value=-1e4))


def setup(weights, config):
    device = config["device"]
    with torch.device(device):
        model = GPT(config)
    model.load_state_dict(weights)
    pad(model.head)

    on_gpu = device.type == "cuda"  # Most CPUs gain nothing from 16 bits, and none has CUDA graphs.
    is_old_card = on_gpu and not torch.cuda.is_bf16_supported(including_emulation=False)
    dtype = torch.float16 if is_old_card else torch.bfloat16
    # In float16, small gradients round to zero unless they are scaled up. Adam divides the scale out again.
    scale = 1024 if is_old_card else 1
    optimiser = torch.optim.Adam(
        model.parameters(), config["learning_rate"], eps=1e-8 * scale, fused=True, capturable=on_gpu
    )

    def step(tokens):
        with torch.autocast(device.type, dtype, enabled=on_gpu):
            logits = model(tokens[:, :-1])
            # The classes stay last, so the softmax reads neighbouring elements.
            loss = F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())
        (scale * loss).backward()
        # No check for each gradient. One that is not finite spoils the next loss, which the caller can test.
        optimiser.step()
        optimiser.zero_grad()
        return loss.detach()

    if not on_gpu:
        return step
    slot = torch.zeros(config["batch"], config["sequence"] + 1, dtype=torch.long, device=device)
    return Graphed(step, model, optimiser, slot)


def warm_up(step, model, optimiser, tokens):
    """Lets the libraries and the optimiser set themselves up, and then undoes the training that this did."""
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    for _ in range(2):
        step(tokens)
    model.load_state_dict(before)
    for state in optimiser.state.values():
        for tensor in state.values():  # Both averages, and the count of steps.
            tensor.zero_()


@cache
def side_stream():
    """One for all calls of `setup`, because cuBLAS keeps working memory for every stream that it has seen."""
    return torch.cuda.Stream()


class Graphed:
    """The whole step as one CUDA graph, which reads its batch from `slot`."""

    def __init__(self, step, model, optimiser, slot):
        self.step, self.slot = step, slot  # The graph uses the step's tensors, so they must stay alive.
        stream = side_stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            warm_up(step, model, optimiser, slot)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):  # This records the kernels, and runs none.
            self.loss = step(slot)

    def __call__(self, tokens):
        self.slot.copy_(tokens)
        self.graph.replay()
        return self.loss


def solve(step, tokens):
    return step(tokens)
