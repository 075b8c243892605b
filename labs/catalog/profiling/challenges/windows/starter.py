import torch
from torch.profiler import profile, schedule


def solve(train_step, steps, first, length, period, device):
    counts = []  # One for each window.

    plan = schedule(wait=1, warmup=1, active=1)
    with profile(schedule=plan):
        for _ in range(steps):
            train_step()

    return torch.tensor(counts, dtype=torch.int64, device=device)
