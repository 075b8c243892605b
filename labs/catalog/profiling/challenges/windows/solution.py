import torch
from torch.profiler import profile, schedule


def solve(train_step, steps, first, length, period, device):
    counts = []

    def count_matmuls(profiler):
        rows = profiler.key_averages()
        counts.append(sum(row.count for row in rows if row.key == "aten::addmm"))

    # A cycle is wait + warmup + active steps. The first starts before `first`.
    wait = period - 1 - length
    plan = schedule(skip_first=first - wait - 1, wait=wait, warmup=1, active=length, repeat=3)
    with profile(schedule=plan, on_trace_ready=count_matmuls) as profiler:
        for _ in range(steps):
            train_step()
            profiler.step()

    return torch.tensor(counts, dtype=torch.int64, device=device)
