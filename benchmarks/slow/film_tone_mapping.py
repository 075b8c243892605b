"""Cause: Each call to the logger breaks the compiled graph, though its message is never shown. One kernel
becomes four, and each reads and writes all the frames.
Fix: Keep the logging out of the compiled function.
Reported: https://github.com/pytorch/pytorch/pull/139403
"""

import logging

import torch

log = logging.getLogger("grading")


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, height, width = size(device, (6, 2160, 3840), (1, 8, 8))
    gains = [torch.tensor([1.1, 1.0, 0.9], device=device).view(3, 1, 1) * 2**stop for stop in (-1, 0, 1)]
    return torch.rand(n, 3, height, width, device=device), gains


@torch.compile
def develop(frames, gain):
    x = (frames - 0.02).clamp(min=0) * gain
    log.debug("White balance done")
    x = x * (1 + x / 16) / (1 + x)
    log.debug("Highlights done")
    x = x.clamp(0, 1).sqrt()
    log.debug("Gamma done")
    return (x * 255 + 0.5).to(torch.uint8)


def run(frames, gains):
    return [develop(frames, gain) for gain in gains]


@torch.compile
def render(frames, gain):
    x = (frames - 0.02).clamp(min=0) * gain
    x = x * (1 + x / 16) / (1 + x)
    return (x.clamp(0, 1).sqrt() * 255 + 0.5).to(torch.uint8)


def fixed_run(frames, gains):
    return [render(frames, gain) for gain in gains]
