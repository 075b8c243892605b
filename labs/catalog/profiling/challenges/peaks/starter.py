import json
import tempfile
from pathlib import Path

import torch
from torch.profiler import profile


def events_of(profiler):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(path))
        return json.loads(path.read_text())["traceEvents"]


def solve(phases, device):
    with profile() as profiler:
        for phase in phases.values():
            phase()
    events = events_of(profiler)
    print(len(events), "events")

    peaks = [0, 0, 0]
    return torch.tensor(peaks, device=device)
