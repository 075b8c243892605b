"""Switches the profiler's recording off and on during a call, so that it traces what an abridged count lists.

A skimmed call is followed operator by operator, as the counter did. A sampled loop needs only its module.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

import torch
from torch._C._autograd import _enable_record_function, _toggle_collection_dynamic
from torch._ops import OpOverload
from torch.profiler import ProfilerActivity, record_function

from brrrlab.engine.counting import kernels
from brrrlab.engine.counting.intercepting import Interceptor, Traits, is_on_meta, is_upload
from brrrlab.engine.counting.turn_sampling import around_modules
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import OTHER_WORK, SampledTurns, Step

# The names of the spans that mark where recording stops and starts.
OFF = "brrrlab: off"
ON = "brrrlab: on"


class _Recording:
    def __init__(self, on_gpu: bool) -> None:
        self.is_on = True
        self._on_gpu = on_gpu

    def switch(self, is_wanted: bool, warm_up: bool = False) -> None:
        """Does nothing if it already is as wanted."""
        if is_wanted and not self.is_on:
            self._switch_on(warm_up)
        elif self.is_on and not is_wanted:
            self._switch_off()

    def _switch_off(self) -> None:
        with record_function(OFF):
            if self._on_gpu:
                torch.cuda.synchronize()  # So that the excerpt's kernels end within it.
        self._record(False)

    def _switch_on(self, warm_up: bool) -> None:
        if self._on_gpu:
            torch.cuda.synchronize()  # So that none of the next excerpt's kernels waits for an unseen one.
        self._record(True)
        with record_function(ON):
            if warm_up and self._on_gpu:  # The first launch after a pause may have to wait for the profiler.
                torch.zeros(1, device="cuda")
                torch.cuda.synchronize()

    def _record(self, is_on: bool) -> None:
        self.is_on = is_on
        _enable_record_function(is_on)
        if self._on_gpu:
            _toggle_collection_dynamic(is_on, {ProfilerActivity.CUDA})


class Switch(Interceptor):
    """Recording is switched as a step ends, so an excerpt includes all that led up to its first step."""

    def __init__(self, steps: list[Step], on_gpu: bool) -> None:
        super().__init__()  # type: ignore[no-untyped-call,unused-ignore]
        self.has_strayed = False
        """Whether a call ran other operators than `steps`."""
        self._steps = steps
        self._recording = _Recording(on_gpu)
        self._position = 0

    @contextmanager
    def following(self) -> Iterator[None]:
        """Put this around one call, under the profiler."""
        self._position = 0
        try:
            with self, kernels.watch_handwritten(lambda *_: self._after_step(OTHER_WORK)):
                yield
        finally:
            self._recording.switch(is_wanted=True)
            _enable_record_function(True)
        self.has_strayed |= self._position != len(self._steps)

    def run(
        self, func: OpOverload, traits: Traits, args: Any, kwargs: dict[str, Any], caller: FrameType | None
    ) -> Any:
        # Autograd starts each node with the setting that it found when the backward pass began.
        _enable_record_function(self._recording.is_on)
        out = func._op(*args, **kwargs)
        if not (traits.is_free or is_on_meta(out)):
            self._after_step(traits.name)
        elif is_upload(traits, out):
            self._after_step(OTHER_WORK)
        return out

    def run_opaque(self, func: Any, args: Any, kwargs: dict[str, Any], caller: FrameType | None) -> Any:
        _enable_record_function(self._recording.is_on)
        out = func(*args, **kwargs)
        self._after_step(OTHER_WORK)
        return out

    def _after_step(self, name: str) -> None:
        steps, position = self._steps, self._position
        if self.has_strayed or position == len(steps) or steps[position].name != name:
            self.has_strayed = True
            return
        self._position += 1
        # What follows the last step is always traced.
        following = steps[position + 1] if position + 1 < len(steps) else Step("", False, True)
        self._recording.switch(following.is_listed)
        if following.backward and not steps[position].backward:
            _enable_record_function(False)  # Or every node of that pass would be recorded.


class TurnSwitch:
    """Records all but the turns that another stands for. Each switch takes a GPU's profiler some 10 ms."""

    def __init__(self, turns: SampledTurns, locator: Locator, on_gpu: bool) -> None:
        self.has_strayed = False
        """Whether a call took another number of turns."""
        self._turns = turns
        self._locator = locator
        self._recording = _Recording(on_gpu)
        self._position = 0

    @contextmanager
    def following(self) -> Iterator[None]:
        """Put this around one call, under the profiler."""
        self._position = 0
        try:
            with around_modules(self._call_module):
                yield
        finally:
            self._recording.switch(is_wanted=True)
        self.has_strayed |= self._position != len(self._turns.weights)

    def _call_module(self, module: torch.nn.Module, call: Callable[[], Any], _: Iterable[Any]) -> Any:
        output = call()
        if self._locator.name_of(module) == self._turns.module:
            self._position += 1
            weights = self._turns.weights
            # What follows the last turn is always traced.
            is_wanted = self._position >= len(weights) or weights[self._position] > 0
            self._recording.switch(is_wanted, warm_up=True)
        return output
