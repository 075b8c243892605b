import torch
from torch.profiler import profile


def solve(forward, device):
    with profile() as profiler:
        forward()
    print(profiler.key_averages().table(row_limit=5))

    rows, features_in, features_out, calls = 0, 0, 0, 0
    return torch.tensor([rows, features_in, features_out, calls], device=device)
