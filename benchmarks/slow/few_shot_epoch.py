"""Cause: An epoch is only four batches, and the DataLoader starts and stops its worker processes for each
epoch while the GPU waits.
Fix: Set persistent_workers=True.
Reported: https://github.com/huggingface/diffusers/pull/5218
"""

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device, **options):
    side, d = size(device, (32, 64), (8, 4))
    photos = TensorDataset(torch.rand(16, 3, side, side), torch.randint(4, (16,)))
    loader = DataLoader(photos, batch_size=4, num_workers=2, **options)
    model = nn.Sequential(nn.Conv2d(3, d, 4, 4), nn.GELU(), nn.Flatten(), nn.Linear(d * (side // 4) ** 2, 4))
    model.to(device)
    return model, torch.optim.SGD(model.parameters(), 1e-3), loader, device


def run(model, optimizer, loader, device):
    losses = []
    for photos, labels in loader:
        loss = F.cross_entropy(model(photos.to(device)), labels.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses).mean()


def fixed_inputs(device):
    return inputs(device, persistent_workers=True)


def fixed_run(*args):
    return run(*args)
