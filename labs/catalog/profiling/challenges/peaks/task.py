import gc

import torch
from torch import nn
from torch.profiler import ProfilerActivity, profile

from labs.authoring import BrokenRule

NAMES = ["forward", "backward", "optimizer"]


def checks(device):
    # Many rows make the activations the larger part. Few rows make the optimizer's state the larger.
    return [{"rows": 512, "layers": 3}, {"rows": 8, "layers": 4}, {"rows": 96, "layers": 2}]


class FirstStep:
    """It frees only what it has allocated itself, so every free has its allocation in the same trace."""

    def __init__(self, rows, layers):
        widths = (8 * torch.randint(8, 24, (layers + 1,))).tolist()
        self.model = nn.Sequential()
        for number in range(layers):
            self.model.extend([nn.Linear(widths[number], widths[number + 1]), nn.ReLU()])
        self.adam = torch.optim.Adam(self.model.parameters())
        self.batch = torch.randn(rows, widths[0])
        self.ran = []

    def begin(self, name):
        self.ran.append(name)
        if self.ran != NAMES[: len(self.ran)]:
            raise BrokenRule(f"It ran {', '.join(self.ran)}. Run each phase once, in order.")

    def forward(self):
        self.begin("forward")
        self.loss = self.model(self.batch).square().mean()

    def backward(self):
        self.begin("backward")
        self.loss.backward()

    def optimizer(self):
        self.begin("optimizer")
        self.adam.step()


def inputs(device, rows, layers):
    gc.collect()  # Otherwise an earlier case's tensors might be freed, and counted, in this one's profile.
    step = FirstStep(rows, layers)
    return {name: getattr(step, name) for name in NAMES}, device


def reference(phases, device):
    """It reads the profiler's raw events, and tells the phases apart by a mark before each."""
    with profile(activities=[ProfilerActivity.CPU], profile_memory=True) as profiler:
        for phase in phases.values():
            with torch.profiler.record_function("next phase"):
                pass
            phase()
    peaks, held = [], 0
    for event in sorted(profiler.profiler.kineto_results.events(), key=lambda event: event.start_ns()):
        if event.name() == "next phase":
            peaks.append(0)
        elif event.name() == "[memory]":
            held += event.nbytes()
            peaks[-1] = max(peaks[-1], held)
    return torch.tensor(peaks, device=device)


def explain(results, expected):
    got, want = results[0].tolist(), expected[0].tolist()
    said = f"The peaks should be {want} bytes, and are {got}."
    if not any(got):
        return f"{said} A trace has memory events only with profile_memory=True."
    if got[0] > want[0]:
        return f"{said} Start from 0, and count the frees too: their Bytes are negative."
    if got[0] < want[0]:
        return f"{said} Take the highest total during each phase, and not the total at its end."
    if got[1] < want[1]:
        return f"{said} The backward pass starts with all that the forward pass still holds."
    return f"{said} Each phase has a peak of its own, which may be lower than an earlier phase's."
