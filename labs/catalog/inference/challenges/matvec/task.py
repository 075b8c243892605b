import torch


def checks(device):
    return [{"rows": 37, "columns": 1021}]


def timed(device):
    return {"rows": 24576, "columns": 16384} if device.type == "cuda" else {"rows": 4096, "columns": 4096}


def inputs(device, rows, columns):
    weights = torch.randint(-127, 128, (rows, columns), device=device, dtype=torch.int8)
    return weights, torch.rand(rows, device=device) / 127, torch.randn(columns, device=device)


def reference(weights, scales, x):
    return torch.cat([part.double() @ x for part in weights.split(1024)]) * scales
