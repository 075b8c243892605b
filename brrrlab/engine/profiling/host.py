"""Watches what Python does during the traced call, which the profiler does not show.

The profiler sees operators. Between them may lie NumPy, a loop, a file being read or the compiler. So a
thread samples the stack, and the few calls that matter and are not operators are marked exactly.
"""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import torch
from torch.profiler import record_function

from brrrlab.engine.profiling.host_log import COMPILING, SAMPLE_EVERY_S, HostLog, Mark, Sample
from brrrlab.engine.profiling.trace import WINDOW, Event
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import EMPTY_CACHE, NOWHERE, PRINTING

TAKE = "brrrlab: take "  # With its number, the name of a span that tells which call the trace is of.
MARKED_CALLS = [
    (torch._C, "_cuda_synchronize", "torch.cuda.synchronize()"),
    (torch._C, "_cuda_emptyCache", EMPTY_CACHE),
    (torch.cuda.Stream, "synchronize", "Stream.synchronize()"),
    (torch.cuda.Event, "synchronize", "Event.synchronize()"),
    (torch._tensor_str, "_str", PRINTING),  # It hides its operators from the counter.
]


class HostWatcher:
    """Inside `watching`, put a `take` around each call. Then `log_for` the trace's events."""

    def __init__(self, locator: Locator) -> None:
        self._locator = locator
        self._takes: list[tuple[float, float]] = []
        self._samples: list[Sample] = []
        self._marks: list[Mark] = []
        self._compiling_since_s = 0.0
        self._in_a_call = False

    @contextmanager
    def take(self) -> Iterator[None]:
        with record_function(f"{TAKE}{len(self._takes)}"):
            start_s = time.perf_counter()
            self._in_a_call = True
            yield
            self._in_a_call = False
            self._takes.append((start_s, time.perf_counter()))

    @contextmanager
    def watching(self) -> Iterator[None]:
        with ExitStack() as undo:
            for owner, attribute, name in MARKED_CALLS:
                if hasattr(owner, attribute):  # A build without CUDA lacks some.
                    marking = self._marking(name, getattr(owner, attribute))
                    undo.enter_context(patch.object(owner, attribute, marking))
            callbacks = torch._dynamo.callback_handler
            undo.callback(callbacks.remove_start_callback, callbacks.register_start_callback(self._compiling))
            undo.callback(callbacks.remove_end_callback, callbacks.register_end_callback(self._compiled))

            # Busy Python lets another thread run only this often, and by default that is every 5 ms.
            undo.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(SAMPLE_EVERY_S / 4)
            stopped = threading.Event()
            sampler = threading.Thread(target=self._sample, args=(threading.get_ident(), stopped))
            sampler.start()
            undo.callback(sampler.join)
            undo.callback(stopped.set)
            yield

    def log_for(self, events: list[Event]) -> tuple[HostLog, list[Event]]:
        """The log of the call that the events' window is around, and the events without our own spans."""
        ours = [event for event in events if event.get("name", "").startswith((TAKE, WINDOW))]
        ours = [event for event in ours if event["cat"] == "user_annotation"]
        window = next(event for event in ours if event["name"] == WINDOW)
        takes = [event for event in ours if event is not window and event["ts"] >= window["ts"]]
        take = min(takes, key=lambda event: event["ts"])
        start_s, end_s = self._takes[int(take["name"].removeprefix(TAKE))]
        zero_s = start_s - (take["ts"] - window["ts"]) / 1e6

        log = HostLog(returned_s=end_s - zero_s)
        for sample in self._samples:
            if start_s <= sample.time_s <= end_s:
                log.samples.append(sample._replace(time_s=sample.time_s - zero_s))
        for mark in self._marks:
            if start_s <= mark.start_s <= end_s:
                log.marks.append(mark._replace(start_s=mark.start_s - zero_s, end_s=mark.end_s - zero_s))
        return log, [event for event in events if event is not take]

    def _sample(self, thread: int, stopped: threading.Event) -> None:
        while not stopped.wait(SAMPLE_EVERY_S):
            if self._in_a_call:
                now_s = time.perf_counter()
                self._samples.append(Sample(now_s, self._locator.locate(sys._current_frames()[thread])))

    def _marking(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def marked(*args: Any, **kwargs: Any) -> Any:
            site = self._locator.locate(sys._getframe(1))
            start_s = time.perf_counter()
            result = function(*args, **kwargs)
            self._marks.append(Mark(name, start_s, time.perf_counter(), site))
            return result

        # After a graph break, Dynamo would otherwise try to compile it.
        uncompiled: Callable[..., Any] = torch.compiler.disable(marked)
        return uncompiled

    def _compiling(self, _: object) -> None:
        self._compiling_since_s = time.perf_counter()

    def _compiled(self, _: object) -> None:
        site = self._locator.locate(sys._getframe())
        site = NOWHERE._replace(file=site.file, line=site.line, module=site.module, phase=site.phase)
        self._marks.append(Mark(COMPILING, self._compiling_since_s, time.perf_counter(), site))
