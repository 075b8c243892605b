"""Makes a challenge's inputs from its task.py. Every process that has the same Trial gets the same ones."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch

from worker.ipc.grading import Trial
from worker.measuring import gradients

Arguments = tuple[Any, ...]


@dataclass
class TaskInputs:
    task: ModuleType
    where: torch.device
    reference_dtype: torch.dtype = torch.float64
    helpers: Collection[str] = ()

    @property
    def has_setup(self) -> bool:
        return hasattr(self.task, "setup_inputs")

    def has_hook(self, name: str) -> bool:
        return name not in self.helpers and callable(getattr(self.task, name, None))

    def draw(self, trial: Trial) -> tuple[Arguments, Iterator[Arguments]]:
        """The arguments of `setup`, and those of each call. A call's are made when they are asked for."""
        torch.manual_seed(trial.seed)
        setup = self.task.setup_inputs(self.where, **trial.sizes) if self.has_setup else ()
        return setup, (self._of_one_call(trial) for _ in range(trial.calls))

    def _of_one_call(self, trial: Trial) -> Arguments:
        inputs = tuple(self.task.inputs(self.where, **trial.sizes))
        if trial.upstream is None:
            return inputs
        dtype = getattr(torch, trial.upstream.dtype)
        return *inputs, torch.randn(trial.upstream.shape, dtype=dtype, device=self.where)


def as_called(function: Callable[..., Any], trial: Trial, state: list[Any]) -> Callable[..., Any]:
    """The function that takes `state` and then a call's arguments, with any upstream gradient among them."""
    return gradients.with_backward(function, len(state)) if trial.upstream else function
