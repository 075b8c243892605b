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
from brrrlab.engine.counting.turns import Loop, Outline
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import SampledTurns

FEWEST_OPERATORS = 100  # In each call of the module. A skimmer does nearly as well for one with fewer.
LEAST_SHARE_IN_THE_MODULE = 0.5  # Of a turn's operators. The others are still intercepted.
FEWEST_COUNTED = 3000  # Before any turn is left out. So many cost little, and a short call stays exact.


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
        # Until one is chosen, any module may turn out to be the loop's. These are by their names.
        self._loops: dict[str, Loop] = defaultdict(Loop)
        self._turn_starts: dict[str, int] = defaultdict(int)  # Positions in `ops`.
        self._unfit: set[str] = set()
        self._running: set[int] = set()  # The ids of the modules that were called and have not returned.
        self._turn_start_s = 0.0
        self._inputs: set[int] = set()
        self._gaps: set[int] = set()  # The positions in `ops` that follow an uncounted turn.

    def call_module(self, module: torch.nn.Module, call: Callable[[], Any], arguments: Iterable[Any]) -> Any:
        name = self._locator.name_of(module)
        if self.steps or (self.module and name != self.module):  # It is skimming, or sampling another.
            return call()
        if id(module) in self._running:  # It calls itself, or its last call raised an error.
            self._unfit.add(name)
        if not self.module and self._is_worth_sampling(name, arguments):
            self.module, self._inputs, self._turn_start_s = name, set(self.input_bytes), _clock_s()
        self._running.add(id(module))
        output = self._take_a_turn(call, arguments) if self.module else self._watch(module, call, arguments)
        self._running.discard(id(module))
        return output

    @property
    def has_left_out_turns(self) -> bool:
        return bool(self._gaps)

    def is_steady(self) -> bool:
        """Whether the chosen loop went on as it began, so that its samples can stand for it."""
        return not self._running and self.module not in self._unfit and self._loops[self.module].is_steady()

    def share_out(self) -> SampledTurns:
        """Give each of `ops` the calls that it stands for."""
        loop = self._loops[self.module]
        loop.share_out()
        inputs = self._inputs - self.write_bytes.keys()
        known = set(inputs)
        for position in range(min(self._gaps), len(self.ops)):
            op = self.ops[position]
            # Any other tensor may have been made in an uncounted turn, and would pass for an older one.
            if position in self._gaps:
                known = set(inputs)
            op.reads = tuple(read for read in op.reads if read.storage in known)
            known.update(write.storage for write in op.writes)
        return SampledTurns(self.module, [turn.weight for turn in loop.turns], loop.operators())

    def after_other_work(self, is_opaque: bool = False) -> None:
        if not self.module:
            super().after_other_work(is_opaque)

    def _take(self, call: Priced) -> None:
        if self.module:
            self._list(call)
        else:
            super()._take(call)

    def _watch(self, module: torch.nn.Module, call: Callable[[], Any], arguments: Iterable[Any]) -> Any:
        called_at = len(self.ops)
        output = call()
        name = self._locator.name_of(module)  # It may have got its name only now.
        if len(self.ops) - called_at < FEWEST_OPERATORS:
            self._unfit.add(name)
        elif name not in self._unfit and not self.module:
            start, self._turn_starts[name] = self._turn_starts[name], len(self.ops)
            loop = self._loops[name]
            if loop.turns and len(self.ops) - called_at < LEAST_SHARE_IN_THE_MODULE * (len(self.ops) - start):
                self._unfit.add(name)
            outline = Outline.of(arguments, lead_in=self.ops[start:called_at])
            loop.add(outline, may_be_skipped=False).ops = self.ops[start:]
        return output

    def _is_worth_sampling(self, name: str, arguments: Iterable[Any]) -> bool:
        if name in self._unfit or name not in self._loops or len(self.ops) < FEWEST_COUNTED:
            return False
        if any(isinstance(value, torch.Tensor) and value.requires_grad for value in arguments):
            return False  # Checkpointing turns gradients off, but a backward pass as long is still to come.
        return self._may_skip() and self._loops[name].has_settled and self._loops[name].is_steady()

    def _may_skip(self) -> bool:
        if torch.is_grad_enabled():  # A backward pass needs the site of every forward operator.
            return False
        # Under vmap, a module's tensors are only wrappers. And a mode of the user's must stay on.
        return not torch._C._are_functorch_transforms_active() and _get_current_dispatch_mode() is self

    def _take_a_turn(self, call: Callable[[], Any], arguments: Iterable[Any]) -> Any:
        start = self._turn_starts[self.module]
        turn = self._loops[self.module].add(Outline.of(arguments, self.ops[start:]), self._may_skip())
        if turn.is_sample:
            output = call()
            turn.ops = self.ops[start:]
        else:
            allocated_before = _allocated_bytes()
            with _pop_mode_temporarily():
                output = call()
            turn.allocated_bytes = _allocated_bytes() - allocated_before
            del self.ops[start:]  # What led up to the module, and any handwritten kernels inside it.
            self._gaps.add(start)
            self._note_memory(output)
        now_s = _clock_s()
        turn.time_s, self._turn_start_s = now_s - self._turn_start_s, now_s
        self._turn_starts[self.module] = len(self.ops)
        return output

    def _note_memory(self, output: Any) -> None:
        """A caller that keeps the result of each turn holds more and more."""
        tensors = traffic.tensors_in(output)
        last = self.ops[-1]
        self.origins.note_result(last, [t for t in tensors if traffic.storage_of(t) not in self._inputs])
        last.held_bytes = max(last.held_bytes, self.origins.held_bytes)


def _clock_s() -> float:
    """Includes a GPU's work, and leaves out the time in which other programs had our core."""
    if torch.cuda.is_initialized() and not torch.cuda.is_current_stream_capturing():
        torch.cuda.synchronize()
    return time.perf_counter() - thread_queue_wait_s()


def _allocated_bytes() -> int:
    """All that was ever allocated on the GPU. PyTorch keeps no such total for the host."""
    statistics = torch.cuda.memory_stats_as_nested_dict()  # Empty if no GPU is in use.
    return int(statistics["requested_bytes"]["all"]["allocated"]) if statistics else 0
