"""Cause: A full garbage collection after the batch walks every Python object in the process, while the GPU
has nothing to do.
Fix: Drop the call. Reference counting has already freed the tensors.
Reported: https://github.com/dpeerlab/segger/issues/46
"""

import gc

import torch
from torch import nn


def size(device, gpu, cpu):
    torch.manual_seed(0)
    return cpu if device.type == "cpu" else gpu


def inputs(device):
    n, genes, d = size(device, (32768, 2048, 1024), (16, 16, 8))
    cells = [{"name": f"cell_{i}", "centre": [i % 256, i // 256], "tags": []} for i in range(n)]
    with device:
        model = nn.Sequential(nn.Linear(genes, d), nn.GELU(), nn.Linear(d, d), nn.GELU(), nn.Linear(d, 64))
        return model.bfloat16(), torch.poisson(torch.rand(n, genes)).bfloat16(), cells


def finish_batch(progress, cells):
    progress["cells"] += len(cells)
    gc.collect()
    progress["last"] = cells[-1]["name"]


@torch.no_grad()
def run(model, counts, cells):
    progress = {"cells": 0}
    confidence, types = model(counts.log1p()).softmax(1).max(1)
    finish_batch(progress, cells)
    return torch.where(confidence > 0.01, types, -1), progress


@torch.no_grad()
def fixed_run(model, counts, cells):
    confidence, types = model(counts.log1p()).softmax(1).max(1)
    return torch.where(confidence > 0.01, types, -1), {"cells": len(cells), "last": cells[-1]["name"]}
