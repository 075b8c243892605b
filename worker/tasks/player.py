"""Runs inside a runner and does what the referee asks, with either the solution or the submitted code."""

import copy
import os
import re
import socket
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from brrrlab.core.errors import UserError
from brrrlab.core.host import run_queue_wait_s
from brrrlab.engine import backends, counting, instruments
from brrrlab.engine.counting.operators import OperatorCounter
from brrrlab.engine.counting.traffic import footprint, tensors_in
from brrrlab.engine.devices import synchronize
from brrrlab.engine.profiling.trace import Span
from brrrlab.measurement.results import Device
from labs.authoring import BrokenRule
from labs.protocol.performance import MAX_KERNELS, KernelFacts
from labs.protocol.pictures import Launch
from worker.ipc import channel
from worker.ipc.grading import GradingCommand, Output, Reply, Structure, Trial
from worker.ipc.messages import PlayTask
from worker.measuring import comparing, kernel_facts, launch_checks, own_rules, sources
from worker.measuring.judging import Judge
from worker.measuring.task_inputs import TaskInputs, as_called
from worker.tasks import workloads
from worker.tasks.base import TaskContext

NOTHING = nullcontext()


def serve(connection: socket.socket, task: PlayTask, device: Device, scratch: Path) -> None:
    """Answers commands until the referee ends the process."""
    player = _Player(task, device, scratch)
    judge = Judge(player.inputs, device)
    while True:
        command = GradingCommand.model_validate_json(channel.receive(connection))
        reply, elements = Reply(), None
        if command.do == "prepare":
            assert command.trial
            player.prepare(command.trial, command.library, command.starter)
        elif command.do == "call" and task.interpreted:
            reply, elements = player.call_watched()
        elif command.do == "call":
            with launch_checks.checking(command.care, player.own_files) if command.care else NOTHING:
                reply, elements = player.call(command.sample)
        elif command.do == "waited":
            reply = Reply(waited_s=run_queue_wait_s())
        elif command.do == "forget":
            torch.compiler.reset()
            instruments.take_graph_breaks([])
        elif command.do == "inspect":
            reply = Reply(structure=player.inspect(command.with_facts))
        elif command.do == "drawn":
            reply = Reply(launches=player.launches)
        else:
            reply = _as_judge(command, judge, player, connection)
        channel.send(connection, reply.model_dump_json().encode())
        if elements is not None:
            channel.send(connection, elements)


def _as_judge(command: GradingCommand, judge: Judge, player: "_Player", connection: socket.socket) -> Reply:
    task, where = player.task, player.where
    has_library = player.inputs.has_hook("library")
    if command.do == "plan":
        return Reply(
            checks=task.checks(where),
            timed=task.timed(where) if hasattr(task, "timed") else {},
            has_library=has_library,
            watchdog_pid=os.getppid(),
        )
    if command.do == "plan_small":
        return judge.plan_small(where)
    if command.do == "plan_interpreted":
        return judge.plan_small(torch.device("cpu"))

    assert command.trial
    player.release()
    reply = Reply()
    if command.do == "plan_upstream":
        reply = Reply(outputs=[judge.upstream(command.trial, command.dtype)])
    elif command.do == "rehearse":
        for library in {False, has_library}:
            player.prepare(command.trial, library)
            player.call(sample=0)
    elif command.do == "describe":
        player.prepare(command.trial)
        kernels, least_bytes = player.facts()[:MAX_KERNELS], player.least_bytes()
        player.release()
        reply = Reply(solution_kernels=kernels, work=judge.work(command.trial, least_bytes))
    else:
        reply = judge.examine(command.trial, command, raw=channel.receive(connection))
    player.release()
    backends.of(player.device).give_back_memory()  # The reference is large, and the contestant is next.
    return reply


class _Player:
    setup: tuple[Any, ...]
    calls: list[tuple[Any, ...]]
    state: list[Any]
    solve: Callable[..., Any]
    has_rules: bool
    playing: ModuleType
    """The player's own code or, in a judge, the starter."""

    def __init__(self, task: PlayTask, device: Device, scratch: Path) -> None:
        self.device, self.where = device, torch.device(device.kind)
        paths = sources.write(scratch, {"task.py": task.task_source, workloads.FILE: task.source})
        sources.provide(scratch, task.modules)
        self.has_modules = bool(task.modules)
        self.launches: list[Launch] = []
        self.interpreter = None
        if task.interpreted:
            from worker.measuring.interpreting import Interpreter  # Only such a worker needs Triton.

            self.interpreter = Interpreter(paths[1:], task.draws)
        self.task = sources.load(Path(paths[0]))
        self.inputs = TaskInputs(self.task, self.where, getattr(torch, task.reference_dtype), task.helpers)
        self.code = sources.load(Path(paths[1]), needs=["solve", *["setup"] * self.inputs.has_setup])
        if task.starter:
            [path] = sources.write(scratch, {"starter.py": task.starter})
            self.starter = sources.load(Path(path))
        self.source = task.source
        self.own_files = paths[1:]

    def prepare(self, trial: Trial, library: bool = False, starter: bool = False) -> None:
        """Untimed. Every call gets values that no earlier call has seen."""
        self.release()
        self.setup, calls = self.inputs.draw(trial)
        self.calls = list(calls)
        self.playing = self.starter if starter else self.code
        self.state = list(self.setup) if library else self._new_state()
        self.has_rules = self.inputs.has_hook("rules") and not (library or starter)
        self.solve = as_called(self.task.library if library else self.playing.solve, trial, self.state)
        if starter:
            # The judge's other work may have emptied the allocator's cache, and a submission's stays full.
            self._solve(self._new_state(), self._unused_calls()[:1])
        synchronize(self.device)

    def release(self) -> None:
        self.setup, self.calls, self.state = (), [], []

    def _new_state(self) -> list[Any]:
        return [self.playing.setup(*self.setup)] if self.inputs.has_setup else []

    def _unused_calls(self) -> list[tuple[Any, ...]]:
        """For repeating the calls. An input may be a provided module's object, which solve uses up."""
        return copy.deepcopy(self.calls) if self.has_modules else self.calls

    def _solve(self, state: list[Any], calls: list[tuple[Any, ...]] | None = None) -> list[Any]:
        return [self.solve(*state, *inputs) for inputs in calls or self._unused_calls()]

    def call(
        self, sample: int | None, around_solve: AbstractContextManager[Any] = NOTHING
    ) -> tuple[Reply, bytes]:
        try:
            return self._call(sample, around_solve)
        except BrokenRule as error:
            return own_rules.refusal(error, self.own_files), b""

    def _call(self, sample: int | None, around_solve: AbstractContextManager[Any]) -> tuple[Reply, bytes]:
        """Takes each output as it is returned, so that no work can be left for later."""
        originals = [tensor.clone() for tensor in tensors_in(self.calls)] if sample is None else []
        taken, described, to_check = [], [], []
        start = time.perf_counter()
        for number, inputs in enumerate(self.calls, 1):
            with around_solve:
                output = self.solve(*self.state, *inputs)
            if number == len(self.calls):
                synchronize(self.device)  # Every stream.
                inner_s = time.perf_counter() - start
            for tensor in comparing.parts(output):
                if wrong := self._unfit(tensor):
                    return Reply(wrong=wrong), b""
                # A copy, because a later call may reuse this one's buffer, as a CUDA graph does.
                taken.append(comparing.take(tensor, sample))
                described.append((str(tensor.dtype).removeprefix("torch."), list(tensor.shape)))
            if self.has_rules:
                to_check.append((output, *self.state, *inputs))
        if sample is not None:
            workloads.stop_printing()
        if not all(map(comparing.identical, tensors_in(self.calls), originals)):
            return Reply(wrong="solve changed its input. Write the result to a new tensor."), b""
        outputs = [Output(dtype=dtype, shape=shape) for dtype, shape in described]
        note = own_rules.check(self.task, to_check)
        return Reply(outputs=outputs, inner_s=max(0, inner_s), note=note), comparing.pack(taken)

    def call_watched(self) -> tuple[Reply, bytes]:
        """The same in the interpreter.

        A kernel's fault is an answer, so that its picture can still be had.
        """
        assert self.interpreter
        self.interpreter.take()  # What `setup` did is not counted.
        counter = OperatorCounter()
        try:
            reply, elements = self.call(sample=None, around_solve=counter)
        except UserError as fault:
            reply, elements = Reply(wrong=str(fault)[:1000], is_a_fault=True), b""
        traffic, self.launches = self.interpreter.take()
        library = [op.name for op in counter.ops if op.family != "movement"]
        copied_bytes = sum(op.bytes for op in counter.ops)
        changes = {"library_calls": library[:1000], "read_bytes": traffic.read_bytes + copied_bytes}
        return reply.model_copy(update={"traffic": traffic.model_copy(update=changes)}), elements

    def _unfit(self, tensor: Any) -> str:
        if isinstance(tensor, int | float):
            return "solve must return a tensor, not Python numbers. Put them in one with torch.tensor()."
        if type(tensor) is not torch.Tensor or tensor.layout != torch.strided:
            return f"solve must return a plain tensor, not {type(tensor).__name__}."
        if tensor.device.type != self.device.kind:
            return f"The result must be on {self.where}, and is on {tensor.device}."
        return ""

    def inspect(self, with_facts: bool) -> Structure:
        # The counter and the profiler each run the sequence up to twice, and every run needs a new state.
        states = [self._new_state() for _ in range(4)]
        calls = [self._unused_calls() for _ in states]

        def once() -> list[Any]:
            return self._solve(states.pop(), calls.pop())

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
            operators=sorted({op.name for op in count.ops}),
            synchronisations=trace.synchronisations,
            graph_breaks=graph_breaks,
            least_bytes=self.least_bytes(),
            facts=_longest_first(self.facts(), kernels) if with_facts else [],
            busy_s=sum(span.duration_s for span in trace.device),
        )

    def least_bytes(self) -> int:
        return sum(map(footprint, tensors_in([self.calls, self._solve(self.state)])))

    def facts(self) -> list[KernelFacts]:
        state = self._new_state()
        return kernel_facts.of_call(lambda: self._solve(state), workloads.FILE, self.source)


def _longest_first(facts: list[KernelFacts], kernels: list[Span]) -> list[KernelFacts]:
    """Gives each its time. The profiler adds a CUDA C++ kernel's parameters to its name."""
    timed = []
    for each in facts:
        spans = [span for span in kernels if re.match(rf"(void )?{re.escape(each.name)}\b", span.name)]
        # Several compilations of one function have one name, and share its time by their launches.
        time_s = sum(span.duration_s for span in spans) * min(1, each.launches / max(len(spans), 1))
        timed.append(each.model_copy(update={"time_s": time_s}))
    return sorted(timed, key=lambda each: -each.time_s)[:MAX_KERNELS]


def _play_task(task: PlayTask, context: TaskContext) -> None:
    context.errors.own_files.append(str(context.scratch / workloads.FILE))
    if task.traces_task:
        context.errors.own_files.append(str(context.scratch / "task.py"))
    context.errors.memory_advice = task.memory_advice
    serve(context.connection, task, context.device, context.scratch)


TASKS = {PlayTask: _play_task}
