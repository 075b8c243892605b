"""All that a lab's `experiments.py` needs. Timing, synchronising and charts are the engine's business."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from brrrlab.measurement.pipelines import percentile
from labs.pipeline_log import PipelineLog

__all__ = ["BrokenRule", "Built", "Experiment", "PipelineLog", "percentile", "size_that_fits"]

F = TypeVar("F", bound=Callable[..., Any])
OTHER_PLAYER_BYTES = 2**30
"""A challenge's size is chosen before the submission's process has taken its share of the card."""


class BrokenRule(Exception):
    """Raise it in a task's `rules`, or in a provided module, to fail a submission with your own message."""


class Experiment:
    """The code behind one `:::{experiment}` block. Assign it to a variable with the block's name.

    Marked functions ask by name for what they need: any parameter, `device`, `variant`, `inputs`, and the
    engine's `all_reduce` and `on_ranks`.
    """

    def __init__(self) -> None:
        self._inputs: Callable[..., tuple[Any, ...]] = tuple
        self._variants: dict[str, Callable[..., Callable[..., Any]]] = {}
        self._figures: dict[str, Callable[..., Any]] = {}
        self._outputs: dict[str, Callable[..., Any]] = {}

    def inputs(self, function: F) -> F:
        """Marks the function that makes a tuple of arguments for one point. It is not timed."""
        self._inputs = function
        return function

    def variant(self, function: F) -> F:
        """Marks a function that does any untimed set-up and returns the function to time."""
        self._variants[function.__name__] = function
        return function

    def figure(self, function: F) -> F:
        """Marks a function that returns one number about a point. It is not timed, and may ask for `call`.

        In a pipeline it may ask for `log`. It is then called with each lap's, which gives its error bars.
        """
        self._figures[function.__name__] = function
        return function

    def output(self, function: F) -> F:
        """Marks a function that runs a tool on `call`. It returns a text or bytes, or writes to `path`."""
        self._outputs[function.__name__] = function
        return function

    def build(
        self, variant: str, device: Any, params: Mapping[str, Any], tools: Mapping[str, Any] | None = None
    ) -> "Built":
        offered = {**(tools or {}), **params, "device": device, "variant": variant}
        offered["inputs"] = _call(self._inputs, offered)
        if not isinstance(offered["inputs"], tuple):
            raise TypeError("the inputs function must return a tuple, such as `(x,)`")
        run = _call(self._variants[variant], offered)
        if not callable(run):
            raise TypeError(f"the variant {variant} must return the function to time")
        return Built(run, offered, self._figures, self._outputs)


class Built:
    """One point, ready to be called."""

    def __init__(
        self,
        run: Callable[..., Any],
        offered: dict[str, Any],
        figures: dict[str, Callable[..., Any]],
        outputs: dict[str, Callable[..., Any]] | None = None,
    ) -> None:
        self._run, self._inputs, self._offered, self._figures = run, offered["inputs"], offered, figures
        self._outputs = outputs or {}

    def __call__(self) -> Any:
        return self._run(*self._inputs)

    def figure(self, name: str, **more: Any) -> Any:
        return _call(self._figures[name], self._offered | {"call": self} | more)

    def figure_reads_log(self, name: str) -> bool:
        return "log" in inspect.signature(self._figures[name]).parameters

    def output(self, name: str, path: str) -> Any:
        return _call(self._outputs[name], self._offered | {"call": self, "path": path})


def size_that_fits(device: Any, size: int, bytes_each: int, halvings: int = 2) -> int:
    """For a challenge's `timed`: `size`, halved up to `halvings` times if the GPU's free memory is short.

    `bytes_each` is what one unit of the size costs the submission and the float64 reference together.
    """
    import torch

    if device.type != "cuda":
        return size
    free_bytes, _total_bytes = torch.cuda.mem_get_info(device)
    # Much less would be too brief to time fairly. It is then better to fail for want of memory.
    for _ in range(halvings):
        if size * bytes_each > free_bytes - OTHER_PLAYER_BYTES:
            size //= 2
    return size


def _call(function: Callable[..., Any], offered: Mapping[str, Any]) -> Any:
    wanted = inspect.signature(function).parameters
    return function(**{name: value for name, value in offered.items() if name in wanted})
