"""Cause: A new resampler is made for every clip, and each one designs the same bank of filters on the CPU
while the GPU waits.
Fix: Make the resampler once.
Reported: https://github.com/adefossez/julius/issues/5
"""

import math

import torch
import torch.nn.functional as F
from torch import nn

RECORDED_HZ, MODEL_HZ = 44100, 16000
LOBES = 64


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


class Resampler(nn.Module):
    def __init__(self, old_hz, new_hz):
        super().__init__()
        common = math.gcd(old_hz, new_hz)
        self.old, new = old_hz // common, new_hz // common
        cutoff = 0.95 * min(self.old, new)
        self.margin = math.ceil(LOBES * self.old / cutoff)
        taps = torch.arange(-self.margin, self.margin + self.old) / self.old
        times = ((taps - torch.arange(new)[:, None] / new) * cutoff).clamp(-LOBES, LOBES)
        window = torch.i0(14 * (1 - (times / LOBES) ** 2).sqrt())
        bank = torch.sinc(times) * window
        self.register_buffer("bank", (bank / bank.sum(1, keepdim=True))[:, None])

    def forward(self, clip):
        padded = F.pad(clip, (self.margin, self.margin + self.old))
        return F.conv1d(padded[None], self.bank, stride=self.old).T.flatten()


def inputs(device):
    count, samples = size(device, (12, 5 * RECORDED_HZ), (2, 4410))
    clips = [torch.randn(samples, device=device) for _ in range(count)]
    return clips, torch.hann_window(512, device=device)


def spectra(waves, taper):
    frames = torch.stft(torch.stack(waves), 512, 160, window=taper, return_complex=True)
    return frames.abs().log1p()


def run(clips, taper):
    waves = []
    for clip in clips:
        resample = Resampler(RECORDED_HZ, MODEL_HZ).to(clip.device)
        waves.append(resample(clip))
    return spectra(waves, taper)


def fixed_inputs(device):
    return *inputs(device), Resampler(RECORDED_HZ, MODEL_HZ).to(device)


def fixed_run(clips, taper, resample):
    return spectra([resample(clip) for clip in clips], taper)
