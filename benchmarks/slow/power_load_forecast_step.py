"""Cause: The readings come from NumPy as float64 and the model is cast to match, so both passes of every
convolution run in float64.
Fix: Cast the readings to float32 instead.
Reported: https://github.com/zhouhaoyi/Informer2020/issues/55
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn

METERS, HORIZON = 16, 24


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, hours, d = size(device, (64, 1024, 256), (2, 32, 8))
    readings = np.random.default_rng(0).gamma(2, 50, (n, METERS, hours + HORIZON))
    series = torch.from_numpy((readings - readings.mean()) / readings.std()).to(device)
    layers = []
    for width in (METERS, d, d, d):
        layers += [nn.Conv1d(width, d, 5), nn.GELU()]
    model = nn.Sequential(*layers, nn.Conv1d(d, METERS, 1))
    model.to(series)
    return model, torch.optim.Adam(model.parameters(), 1e-4, fused=True), series


def run(model, optimizer, series):
    history = series[:, :, :-HORIZON]
    forecast = model(history)
    loss = F.huber_loss(forecast, series[:, :, -forecast.shape[2] :])
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    return loss.detach()


def fixed_inputs(device):
    model, optimizer, series = inputs(device)
    return model.float(), optimizer, series.float()


def fixed_run(model, optimizer, series):
    return run(model, optimizer, series)
