"""Cause: The appearance network runs once for each detected person, so a frame costs hundreds of tiny
launches.
Fix: Stack the resized crops and run the network once.
Reported: https://github.com/roboflow/trackers/pull/118
"""

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    people, d = size(device, (40, 32), (3, 4))
    corners = torch.randint(400, (people, 2))
    boxes = torch.cat([corners, corners + torch.randint(60, 300, (people, 2))], 1).tolist()
    with device:
        layers, before = [], 3
        for width, stride in ((d, 2), (d, 2), (2 * d, 2), (2 * d, 1), (4 * d, 2), (4 * d, 1)):
            layers += [nn.Conv2d(before, width, 3, stride, 1, bias=False), nn.BatchNorm2d(width), nn.ReLU()]
            before = width
        network = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(before, 128))
        return network.eval(), torch.rand(1, 3, 720, 1280), boxes, F.normalize(torch.randn(64, 128))


def crop(frame, box):
    left, top, right, bottom = box
    return F.interpolate(frame[..., top:bottom, left:right], (128, 64), mode="bilinear")


@torch.no_grad()
def run(network, frame, boxes, tracks):
    looks = []
    for box in boxes:
        looks.append(network(crop(frame, box)))
    return 1 - F.normalize(torch.cat(looks)) @ tracks.T


@torch.no_grad()
def fixed_run(network, frame, boxes, tracks):
    return 1 - F.normalize(network(torch.cat([crop(frame, box) for box in boxes]))) @ tracks.T
