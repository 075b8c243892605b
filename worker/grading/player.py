"""Runs inside a runner and does what the referee asks, with either the solution or the submitted code."""

import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from labs.results import Device
from worker.engine import counting, instruments, sources, workloads
from worker.engine.counting.traffic import footprint, tensors_in
from worker.engine.devices import synchronize
from worker.grading import comparing
from worker.grading.moves import Move, Output, Reply, Structure, Trial
from worker.runner import channel
from worker.runner.orders import PlayTask


def serve(connection: socket.socket, task: PlayTask, device: Device, scratch: Path) -> None:
    """Answers moves until the referee ends the process."""
    player = _Player(task, device, scratch)
    while True:
        move = Move.model_validate_json(channel.receive(connection))
        reply, elements = Reply(), None
        if move.do == "plan":
            reply = Reply(checks=player.task.checks(player.where), timed=player.task.timed(player.where))
        elif move.do == "prepare":
            player.prepare(move.trial)
        elif move.do == "call":
            reply, elements = player.call(move.sample)
        elif move.do == "inspect":
            reply = Reply(structure=player.inspect())
        else:
            reply = Reply(
                wrong=comparing.compare(player.expected(move.trial), channel.receive(connection), move)
            )
        channel.send(connection, reply.model_dump_json().encode())
        if elements is not None:
            channel.send(connection, elements)


class _Player:
    setup: tuple[Any, ...]
    calls: list[tuple[Any, ...]]
    state: list[Any]
    originals: list[torch.Tensor]

    def __init__(self, task: PlayTask, device: Device, scratch: Path) -> None:
        self.device, self.where = device, torch.device(device.kind)
        paths = sources.write(scratch, {"task.py": task.task_source, workloads.FILE: task.source})
        self.task = sources.load(Path(paths[0]))
        self.has_setup = hasattr(self.task, "setup_inputs")
        self.code = sources.load(Path(paths[1]), needs=["solve", *["setup"] * self.has_setup])
        self.own_files = paths[1:]

    def _arguments(self, trial: Trial | None) -> tuple[tuple[Any, ...], list[tuple[Any, ...]]]:
        assert trial
        torch.manual_seed(trial.seed)
        setup = self.task.setup_inputs(self.where, **trial.sizes) if self.has_setup else ()
        return setup, [self.task.inputs(self.where, **trial.sizes) for _ in range(trial.calls)]

    def prepare(self, trial: Trial | None) -> None:
        """Untimed. Every call gets values that no earlier call has seen."""
        self._release()
        self.setup, self.calls = self._arguments(trial)
        self.state = self._new_state()
        self.originals = [tensor.clone() for tensor in tensors_in(self.calls)]
        synchronize(self.device)

    def _release(self) -> None:
        self.setup, self.calls, self.state, self.originals = (), [], [], []

    def _new_state(self) -> list[Any]:
        return [self.code.setup(*self.setup)] if self.has_setup else []

    def _solve(self, state: list[Any], keep: Callable[[Any], Any] = lambda output: output) -> list[Any]:
        return [keep(self.code.solve(*state, *inputs)) for inputs in self.calls]

    def call(self, sample: int | None) -> tuple[Reply, bytes]:
        """Waits for every stream, then takes the outputs at once, so that no work can be left for later."""
        start = time.perf_counter()
        # A later call may reuse an earlier one's buffer, as a CUDA graph does.
        outputs = (
            self._solve(self.state, comparing.snapshot) if len(self.calls) > 1 else self._solve(self.state)
        )
        synchronize(self.device)
        inner_s = time.perf_counter() - start
        if sample is not None:
            workloads.stop_printing()
        tensors = [tensor for output in outputs for tensor in comparing.parts(output)]
        for tensor in tensors:
            if type(tensor) is not torch.Tensor or tensor.layout != torch.strided:
                return Reply(wrong=f"solve must return a plain tensor, not {type(tensor).__name__}."), b""
            if tensor.device.type != self.device.kind:
                return Reply(wrong=f"The result must be on {self.where}, and is on {tensor.device}."), b""
        elements = comparing.pack(tensors, sample)
        if sample is None and not all(map(comparing.identical, tensors_in(self.calls), self.originals)):
            return Reply(wrong="solve changed its input. Write the result to a new tensor."), b""
        described = [Output(dtype=str(t.dtype).removeprefix("torch."), shape=list(t.shape)) for t in tensors]
        return Reply(outputs=described, inner_s=max(0, inner_s)), elements

    def inspect(self) -> Structure:
        # The counter and the profiler each run the sequence up to twice, and every run needs a new state.
        states = [self._new_state() for _ in range(4)]

        def once() -> list[Any]:
            return self._solve(states.pop())

        graph_breaks = instruments.take_graph_breaks(self.own_files)
        count = counting.count(once)
        trace = instruments.gather(once, self.device, 0, count).trace
        own = [op for op in count.ops if op.handwritten]
        kernels = [span for span in trace.device if span.category == "kernel"]
        return Structure(
            kernels=[op.name for op in count.ops]
            if self.device.kind == "cpu"
            else [span.owner.op.name if span.owner and span.owner.op else span.name for span in kernels],
            own_kernels=len(own),
            library_calls=[op.name for op in count.ops if not op.handwritten and op.family != "movement"],
            synchronisations=trace.synchronisations,
            graph_breaks=graph_breaks,
            least_bytes=sum(map(footprint, tensors_in([self.calls, self._solve(self.state)]))),
        )

    def expected(self, trial: Trial | None) -> list[torch.Tensor]:
        """The reference's outputs, worked out in float64."""
        self._release()
        setup, calls = comparing.widen(self._arguments(trial))
        state = [self.task.reference_setup(*setup)] if self.has_setup else []
        outputs = [comparing.snapshot(self.task.reference(*state, *inputs)) for inputs in calls]
        return [tensor for output in outputs for tensor in comparing.parts(output)]
