"""Cause: The averaged copy of the model was made before the model moved to the GPU, so every step downloads
all the weights into pageable memory and averages them on the CPU.
Fix: Keep the average on the GPU.
Reported: https://github.com/lucidrains/ema-pytorch/issues/5
"""

import copy

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, d = size(device, (4096, 2048), (8, 8))
    model = nn.Sequential(*[nn.Sequential(nn.Linear(d, d), nn.SiLU()) for _ in range(5)], nn.Linear(d, d))
    average = copy.deepcopy(model).requires_grad_(False)
    model.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    return model, average, optimizer, torch.randn(n, d, device=device)


@torch.no_grad()
def follow(average, model):
    for shadow, weight in zip(average.parameters(), model.parameters(), strict=True):
        current = weight.to(shadow.device)
        shadow.lerp_(current, 0.001)


def run(model, average, optimizer, latents):
    noise = torch.randn_like(latents)
    noisy = torch.lerp(latents, noise, torch.rand_like(latents[:, :1]))
    with torch.autocast(latents.device.type, torch.bfloat16):
        loss = F.mse_loss(model(noisy), noise - latents)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    follow(average, model)
    return loss.detach()


def fixed_inputs(device):
    model, average, optimizer, latents = inputs(device)
    return model, average.to(device), optimizer, latents


def fixed_run(model, average, optimizer, latents):
    return run(model, average, optimizer, latents)
