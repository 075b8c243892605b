"""Counts a very long call that is mostly a loop over one module, as generating text is.

Even a skimmer intercepts every operator, which takes several times as long as running a tiny one. So once a
loop has shown itself to be steady, most of its turns run with no counter at all. See turns.py for which.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode, _pop_mode_temporarily

from brrrlab.engine.counting import traffic
from brrrlab.engine.counting.operators import Priced
from brrrlab.engine.counting.skimming import Skimmer, thread_queue_wait_s
from brrrlab.engine.counting.turns import Arguments, Loop, Turn
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import Op, SampledTurns

FEWEST_OPERATORS = 100  # In each turn. Switching the profiler off and on costs more than tracing a few.
# Of the call so far: the share of its operators that are in the loop, and that of its turns to be left out.
LEAST_SHARE_IN_TURNS = 0.8
LEAST_SHARE_LEFT_OUT = 1 / 3


@contextmanager
def around_modules(wrapper: Callable[..., Any]) -> Iterator[None]:
    """Send each call of a module through `wrapper(module, call, arguments)`, which is to return `call()`.

    Hooks would not do: a global one gets no keyword arguments, and a module's own turn off its fast path.
    """
    original = torch.nn.Module._call_impl

    def wrapped(module: torch.nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        return wrapper(module, partial(original, module, *args, **kwargs), (*args, *kwargs.values()))

    with patch.object(torch.nn.Module, "_call_impl", wrapped):
        yield


class TurnSampler(Skimmer):
    """Use it `around_modules(sampler.call_module)`. Unless it has chosen a `module`, it is only a skimmer."""

    def __init__(self, locator: Locator, most_in_full: int) -> None:
        super().__init__(locator, most_in_full)
        self.module = ""
        self._locator = locator
        self._has_chosen = False
        self._loops: dict[str, Loop] = defaultdict(Loop)  # By the module's name.
        self._unfit: set[str] = set()
        self._running: set[int] = set()  # The ids of the modules that were called and have not returned.
        self._inputs: set[int] = set()
        self._gaps: set[int] = set()  # The positions in `ops` that follow an uncounted turn.

    def call_module(self, module: torch.nn.Module, call: Callable[[], Any], arguments: Iterable[Any]) -> Any:
        if self._has_chosen and not self._is_the_chosen(module):
            return call()
        if id(module) in self._running:  # It calls itself, or its last call raised an error.
            self._unfit.add(self._locator.name_of(module))
        self._running.add(id(module))
        output = (
            self._take_a_turn(call, arguments) if self._has_chosen else self._watch(module, call, arguments)
        )
        self._running.discard(id(module))
        return output

    def is_steady(self) -> bool:
        """Whether the chosen loop went on as it began, so that its samples can stand for it."""
        return not self._running and self.module not in self._unfit and self._loops[self.module].is_steady()

    def samples(self) -> tuple[list[Op], SampledTurns]:
        """The operators outside the loop and in its samples, each with the calls that it stands for."""
        loop = self._loops[self.module]
        loop.share_out()
        left_out: set[int] = set()
        for turn in loop.turns:
            if not turn.weight:
                left_out.update(map(id, turn.ops or []))

        ops = []
        inputs = self._inputs - self.write_bytes.keys()
        written: set[int] = set()  # Since the last turn that was left out.
        for position, op in enumerate(self.ops):
            if position in self._gaps or id(op) in left_out:
                written = set()
            if id(op) not in left_out:
                # Any other tensor may have been made in such a turn, and would pass for an older one.
                op.reads = tuple(
                    read for read in op.reads if read.storage in written or read.storage in inputs
                )
                written.update(write.storage for write in op.writes)
                ops.append(op)
        return ops, SampledTurns(self.module, [turn.weight for turn in loop.turns], loop.operators())

    def after_other_work(self, is_opaque: bool = False) -> None:
        if not self._is_sampling():
            super().after_other_work(is_opaque)

    def _take(self, call: Priced) -> None:
        if self._is_sampling():
            self._list(call)
        else:
            super()._take(call)

    def _is_sampling(self) -> bool:
        """The choice is made once, just before skimming would start."""
        if not self._has_chosen and len(self.ops) >= self._most_in_full:
            self._has_chosen = True
            fit = [name for name in self._loops if name not in self._unfit and self._is_worth_sampling(name)]
            self.module = max(fit, key=lambda name: sum(self._loops[name].operators()), default="")
            self._inputs = set(self.input_bytes)
        return bool(self.module)

    def _is_worth_sampling(self, name: str) -> bool:
        loop = self._loops[name]
        sizes = loop.operators()
        left_out = [turn for turn in loop.turns if not turn.is_sample]
        return (
            sum(sizes) + sizes[-1] >= LEAST_SHARE_IN_TURNS * len(self.ops)  # One more may be under way.
            and len(left_out) >= LEAST_SHARE_LEFT_OUT * len(loop.turns)
            and loop.is_steady()
        )

    def _is_the_chosen(self, module: torch.nn.Module) -> bool:
        return bool(self.module) and self._locator.name_of(module) == self.module

    def _watch(self, module: torch.nn.Module, call: Callable[[], Any], arguments: Iterable[Any]) -> Any:
        """Until the choice is made, any module may turn out to be the loop's."""
        start = len(self.ops)
        output = call()
        name = self._locator.name_of(module)
        if len(self.ops) - start < FEWEST_OPERATORS:
            self._unfit.add(name)
        else:
            self._add_turn(name, arguments).ops = self.ops[start:]
        return output

    def _add_turn(self, name: str, arguments: Iterable[Any]) -> Turn:
        # A backward pass needs the site of every forward operator, and a mode of the user's must stay on.
        may_be_skipped = not torch.is_grad_enabled() and _get_current_dispatch_mode() is self
        return self._loops[name].add(Arguments.of(arguments), may_be_skipped)

    def _take_a_turn(self, call: Callable[[], Any], arguments: Iterable[Any]) -> Any:
        turn = self._add_turn(self.module, arguments)
        start = len(self.ops)
        if turn.is_sample:
            output = call()
            turn.ops = self.ops[start:]
            return output

        with _pop_mode_temporarily():
            start_s = _clock_s()
            output = call()
            turn.time_s = _clock_s() - start_s
        del self.ops[start:]  # Handwritten kernels are seen even so.
        self._gaps.add(start)

        # A caller that keeps each turn's result holds more and more memory.
        last = self.ops[-1]
        made = [
            tensor for tensor in traffic.tensors_in(output) if traffic.storage_of(tensor) not in self._inputs
        ]
        self.origins.note_result(last, made)
        last.held_bytes = max(last.held_bytes, self.origins.held_bytes)
        return output


def _clock_s() -> float:
    """Includes a GPU's work, and leaves out the time in which other programs had our core."""
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - thread_queue_wait_s()
