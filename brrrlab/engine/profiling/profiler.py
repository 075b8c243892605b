"""Runs code under PyTorch's profiler.

The profiler slows Python down, and goes on doing so after it has stopped. So a process does all of its
timing first, and takes from a trace only what the device did and in which order.
"""

import json
import tempfile
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

from torch.profiler import ProfilerActivity, profile, record_function

from brrrlab.engine import torch_messages
from brrrlab.engine.counting import kernels
from brrrlab.engine.profiling.trace import Event
from brrrlab.engine.trace_mending import mend

# Shapes and allocations treble the cost of a trace, and the counter knows nearly as much.
MOST_OPERATORS_IN_DETAIL = 3000


@contextmanager
def recording(
    activities: list[ProfilerActivity], allocations: bool, shapes: bool = True
) -> Iterator[profile]:
    """Profile the block. Afterwards, `events_of` gives what it recorded."""
    with ExitStack() as patches, warnings.catch_warnings():
        warnings.filterwarnings("ignore", torch_messages.PROFILER_CLEARS_EVENTS)
        # The profiler sees generated Triton kernels, but not C++ ones. Give each of those a span by hand.
        for module, name, _ in kernels.generated():
            if name.startswith("cpp_"):
                visible = partial(_call_in_a_span, name, getattr(module, name))
                patches.enter_context(patch.object(module, name, visible))
        with profile(activities=activities, record_shapes=shapes, profile_memory=allocations) as profiler:
            yield profiler


def events_of(profiler: profile, decode: Callable[[bytes], Any] = json.loads) -> list[Event]:
    """What was recorded, in Chrome's trace format. PyTorch writes that only to a file.

    msgspec can `decode` it twice as fast, but a profiled script's own Python may lack that.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "trace.json"
        profiler.export_chrome_trace(str(path))
        raw = path.read_bytes()
    try:
        events: list[Event] = decode(raw)["traceEvents"]
    except ValueError:  # Names are written as they come, so a quote in one breaks the file.
        events = json.loads(mend(raw))["traceEvents"]
    return events


def _call_in_a_span(name: str, kernel: Callable[..., object], *args: object) -> object:
    with record_function(name):
        return kernel(*args)
