"""Many Fourier transforms."""

import torch


def inputs(device):
    return (torch.randn(32768, 2048, device=device, dtype=torch.complex64),)


def run(x):
    return torch.fft.fft(x)
