import json
import tempfile
from pathlib import Path

import torch
from torch.profiler import profile, record_function


def events_of(profiler):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(path))
        return json.loads(path.read_text())["traceEvents"]


def solve(phases, device):
    with profile(profile_memory=True) as profiler:
        for name, phase in phases.items():
            with record_function(name):
                phase()
    events = events_of(profiler)
    labels = [event for event in events if event["name"] in phases]
    changes = [event for event in events if event["name"] == "[memory]"]

    held = 0
    peaks = dict.fromkeys(phases, 0)
    for change in sorted(changes, key=lambda event: event["ts"]):
        held += change["args"]["Bytes"]
        for label in labels:
            if label["ts"] <= change["ts"] <= label["ts"] + label["dur"]:
                peaks[label["name"]] = max(peaks[label["name"]], held)
    return torch.tensor(list(peaks.values()), device=device)
