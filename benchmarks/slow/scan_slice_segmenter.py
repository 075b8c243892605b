"""Cause: The dataset decompresses a whole volume to take one slice of it, in the main process, while the GPU
waits.
Fix: Unpack the volumes once, and read only the slice.
Reported: https://github.com/MIC-DKFZ/nnUNet/issues/566
"""

import io

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


class Slices(Dataset):
    def __init__(self, scans):
        self.scans = scans

    def __len__(self):
        return 2 * len(self.scans)

    def volume(self, number):
        with np.load(io.BytesIO(self.scans[number])) as archive:
            return archive["image"]

    def __getitem__(self, index):
        plane = self.volume(index // 2)[1 + index % 2]
        return torch.from_numpy(plane[None].astype(np.float32) / 1000)


def inputs(device):
    depth, side, d = size(device, (48, 128, 32), (4, 16, 4))
    generator = np.random.default_rng(0)
    scans = []
    for _ in range(4):
        file = io.BytesIO()
        np.savez_compressed(file, image=generator.integers(-1000, 1000, (depth, side, side), np.int16))
        scans.append(file.getvalue())
    model = nn.Sequential(
        nn.Conv2d(1, d, 3, padding=1), nn.ReLU(), nn.Conv2d(d, d, 3, padding=1), nn.ReLU(), nn.Conv2d(d, 4, 1)
    )
    return model.to(device), Slices(scans), device


@torch.no_grad()
def run(model, dataset, device):
    masks = []
    for planes in DataLoader(dataset, batch_size=4):
        masks.append(model(planes.to(device)).argmax(1))
    return torch.cat(masks)


class ArraySlices(Slices):
    def volume(self, number):
        return self.scans[number]


def fixed_inputs(device):
    model, dataset, device = inputs(device)
    volumes = np.stack([dataset.volume(number) for number in range(len(dataset.scans))])
    return model, ArraySlices(volumes), device


def fixed_run(model, dataset, device):
    return run(model, dataset, device)
