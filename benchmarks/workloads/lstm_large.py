"""A large LSTM over a large batch."""

import torch
from torch import nn


def inputs(device):
    return nn.LSTM(2048, 2048, device=device, dtype=torch.float16), torch.randn(
        32, 2048, 2048, device=device, dtype=torch.float16
    )


def run(lstm, x):
    with torch.no_grad():
        return lstm(x)[0]
