"""Cause: With dynamic=False, each new length compiles the function again. After eight lengths the limit is
reached, and all the other recordings run eagerly, unfused.
Fix: Compile with dynamic=True.
Reported: https://github.com/kijai/ComfyUI-KJNodes/pull/454
"""

import torch


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    count, frames, bins = size(device, (32, 3000, 2048), (10, 4, 8))
    recordings = []
    for number in range(count):
        mixture, logits, share = torch.rand(3, frames + 16 * number, bins, device=device)
        recordings.append((mixture.clone(), logits * 4 - 2, mixture * share))
    return (recordings,)


@torch.compile(dynamic=False)
def distortion(mixture, logits, target):
    estimate = mixture * logits.sigmoid() + 1e-5
    gap = (estimate.sqrt() - target.sqrt()).abs()
    ratio = (target + 1e-5) / estimate
    return (gap + 0.1 * (ratio - ratio.log() - 1)).mean()


def run(recordings):
    scores = torch.stack([distortion(*recording) for recording in recordings])
    return scores.mean(), scores.argmax()


@torch.compile(dynamic=True)
def score(mixture, logits, target):
    guess = mixture * logits.sigmoid() + 1e-5
    quotient = (target + 1e-5) / guess
    return ((guess.sqrt() - target.sqrt()).abs() + 0.1 * (quotient - quotient.log() - 1)).mean()


def fixed_run(recordings):
    scores = torch.stack([score(*recording) for recording in recordings])
    return scores.mean(), scores.argmax()
