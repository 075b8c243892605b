"""A recurrent loop"""

import torch


def inputs(device, batch=4):
    return torch.randn(batch, 32, device=device), torch.randn(32, 32, device=device) / 8


def run(state, weight):
    for _ in range(30):
        state = torch.tanh(state @ weight)
    return state
