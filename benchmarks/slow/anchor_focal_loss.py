"""Cause: The focal loss is a long chain of elementwise operators, and in both passes each one reads and
writes a value for every anchor and class.
Fix: Make fewer passes: score everything as background in a short chain, then correct the few positives.
Reported: https://github.com/open-mmlab/mmdetection/pull/490
"""

import torch
import torch.nn.functional as F
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    anchors, positives, d, classes = size(device, (800_000, 1000, 32, 80), (50, 5, 8, 4))
    with device:
        head, features = nn.Linear(d, classes), torch.randn(anchors, d)
        rows, labels = torch.randperm(anchors)[:positives], torch.randint(classes, (positives,))
        targets = torch.zeros(anchors, classes)
    targets[rows, labels] = 1
    return head, features, targets, (rows, labels)


def focal_loss(logits, targets, matches):
    p = logits.sigmoid()
    entropy = F.binary_cross_entropy_with_logits(logits, targets, reduction="none")
    hit = p * targets + (1 - p) * (1 - targets)
    balance = 0.25 * targets + 0.75 * (1 - targets)
    return (balance * entropy * (1 - hit) ** 2).sum()


def run(head, features, targets, matches, criterion=focal_loss):
    head.zero_grad()
    loss = criterion(head(features), targets, matches) / len(matches[0])
    loss.backward()
    return loss.detach(), head.weight.grad


class Background(torch.autograd.Function):
    @staticmethod
    def forward(ctx, logits):
        p, entropy = logits.sigmoid().flatten(), F.softplus(logits).flatten()
        square = p * p
        total = square.dot(entropy)
        slope = torch.lerp(entropy, p.new_full((), 0.5), p).mul_(square)
        ctx.save_for_backward(slope.view_as(logits))
        return total

    @staticmethod
    def backward(ctx, gradient):
        return ctx.saved_tensors[0] * (2 * gradient)


def short_focal_loss(logits, targets, matches):
    matched = logits[matches]
    return 0.75 * (Background.apply(logits) - Background.apply(matched)) + 0.25 * Background.apply(-matched)


def fixed_run(*args):
    return run(*args, short_focal_loss)
