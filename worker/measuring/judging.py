"""What only the judge can do, since it takes the private parts of task.py: the sizes and the reference."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch

from brrrlab.engine import backends
from brrrlab.engine.counting.operators import OperatorCounter
from brrrlab.engine.counting.pricing import dtype_name
from brrrlab.engine.counting.traffic import footprint, tensors_in
from brrrlab.measurement.results import Device
from labs.protocol.performance import Work
from worker.ipc.grading import GradingCommand, Output, Reply, Trial
from worker.measuring import comparing, gradients
from worker.measuring.task_inputs import TaskInputs, as_called

# The interpreter takes some milliseconds for each program or turn of a loop.
MOST_INTERPRETED_ELEMENTS = 2**17
FEWEST_TRIED_ELEMENTS = 8
NOTHING = nullcontext()


class Expected:
    """The reference's outputs for a trial, worked out in float64 as a rule, and what it was given."""

    def __init__(
        self, inputs: TaskInputs, trial: Trial, around: AbstractContextManager[Any] = NOTHING
    ) -> None:
        self.outputs: list[torch.Tensor] = []
        self.gradient_of: dict[int, int] = {}
        """For each output that is a gradient, the place of its input."""
        self.input_bytes = 0
        self.input_dtype = "float32"

        setup, calls = inputs.draw(trial)
        widen = partial(comparing.widen, dtype=inputs.reference_dtype)
        state = [inputs.task.reference_setup(*widen(setup))] if inputs.has_setup else []
        reference = as_called(inputs.task.reference, trial, state)
        for arguments in calls:
            self.input_bytes += sum(map(footprint, tensors_in(arguments)))
            self.input_dtype = next(_floating_dtypes(arguments), self.input_dtype)
            if trial.upstream:  # The result comes first, and then each gradient.
                self.gradient_of.update(enumerate(gradients.differentiated(arguments), len(self.outputs) + 1))
            arguments = widen(arguments)  # Under the same name, so that the narrow ones are freed.
            with around:
                output = reference(*state, *arguments)
            self.outputs += comparing.parts(comparing.snapshot(output))
            del arguments, output

    def dtype(self, option: str) -> str:
        """What the challenge's option `dtype` asks of the results."""
        return self.input_dtype if option == "input" else option


def _floating_dtypes(arguments: Any) -> Iterator[str]:
    return (dtype_name(tensor) for tensor in tensors_in(arguments) if tensor.is_floating_point())


class Judge:
    def __init__(self, inputs: TaskInputs, device: Device) -> None:
        self.inputs, self.task, self.device = inputs, inputs.task, device
        self._usual: list[float] = []

    def plan_small(self, where: torch.device) -> Reply:
        """The checks that suit the interpreter, largest first, and as `timed`, the size for a trial."""
        sized = []
        for sizes in self.task.checks(where):
            elements = sum(tensor.numel() for tensor in tensors_in(self.task.inputs(where, **sizes)))
            sized.append((elements, sizes))
        sized.sort(key=lambda each: -each[0])
        small = [sizes for elements, sizes in sized if elements <= MOST_INTERPRETED_ELEMENTS]
        if self.inputs.has_hook("small"):
            return Reply(checks=small, timed=self.task.small(where))
        telling = [sizes for elements, sizes in sized if elements >= FEWEST_TRIED_ELEMENTS]
        return Reply(checks=small, timed=telling[-1] if telling else sized[0][1])

    def upstream(self, trial: Trial, dtype: str) -> Output:
        """The form of the forward pass's result, and so of the gradient that flows back into it."""
        with torch.no_grad():
            expected = Expected(self.inputs, trial)
        return Output(dtype=expected.dtype(dtype), shape=list(expected.outputs[0].shape))

    def examine(self, trial: Trial, command: GradingCommand, raw: bytes) -> Reply:
        """Sets the contestant's elements, `raw`, against the reference."""
        expected = Expected(self.inputs, trial)
        outputs, gradient_of = expected.outputs, expected.gradient_of
        command = command.model_copy(update={"dtype": expected.dtype(command.dtype)})
        self._usual = self._usual or [comparing.typical_size(tensor) for tensor in outputs]
        wrong, mistakes = comparing.examine(outputs, raw, command, self._usual, gradient_of)
        if wrong and self.inputs.has_hook("explain"):
            wrong = self._explained(outputs, raw, command) or wrong
        texts = comparing.previews(outputs, raw, command, gradient_of) if command.preview else ("", "")
        spare_calls = self._spare_calls(expected)
        return Reply(wrong=wrong, mistakes=mistakes, expected=texts[0], got=texts[1], spare_calls=spare_calls)

    def _explained(self, outputs: list[torch.Tensor], raw: bytes, command: GradingCommand) -> str:
        """The task's own words for a wrong result, in place of hints that are meant for kernels."""
        results = comparing.whole_results(outputs, raw, command)
        if not results:
            return ""
        return str(self.task.explain(results, [tensor.cpu() for tensor in outputs]) or "")[:1000]

    def _spare_calls(self, expected: Expected) -> int | None:
        """Asked while PyTorch still holds all the memory that the reference took at its peak."""
        free_bytes = backends.of(self.device).free_bytes()
        if free_bytes is None:
            return None
        # Both players keep every call's inputs, and the judge keeps every call's expected result.
        call_bytes = 2 * expected.input_bytes + sum(map(footprint, expected.outputs))
        # Half is left free. New inputs settle in the blocks that a player had cached for its temporaries,
        # which then need new ones.
        return int(free_bytes / 2 // max(1, call_bytes))

    def work(self, trial: Trial, least_bytes: int) -> Work:
        """The task may give the FLOPs by a formula. Otherwise those of the reference are counted."""
        if self.inputs.has_hook("flops"):
            arguments = next(self.inputs.draw(trial)[1])
            flops = trial.calls * self.task.flops(**trial.sizes)
            return Work(
                flops=flops, least_bytes=least_bytes, dtype=next(_floating_dtypes(arguments), "float32")
            )
        counter = OperatorCounter()
        dtype = Expected(self.inputs, trial, around=counter).input_dtype
        return Work(flops=sum(op.flops for op in counter.ops), least_bytes=least_bytes, dtype=dtype)
