import torch


def checks(device):
    return [{"rows": 7, "columns": 33}]


def timed(device):
    return {"rows": 2**19 if device.type == "cuda" else 2**16, "columns": 128}


def inputs(device, rows, columns):
    return (torch.randn(rows, columns, device=device),)


def reference(x):
    return (x * x + 1).cumsum(-1) * 0.5 - 3
