"""All that a lab's `experiments.py` needs. Timing, synchronising and charts are the engine's business."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Experiment:
    """The code behind one `:::{experiment}` block. Assign it to a variable with the block's name.

    Marked functions ask by name for what they need: any parameter, `device`, `variant`, `inputs`, and the
    engine's `all_reduce`.
    """

    def __init__(self) -> None:
        self._inputs: Callable[..., tuple[Any, ...]] = tuple
        self._variants: dict[str, Callable[..., Callable[..., Any]]] = {}
        self._figures: dict[str, Callable[..., Any]] = {}

    def inputs(self, function: F) -> F:
        """Marks the function that makes a tuple of arguments for one point. It is not timed."""
        self._inputs = function
        return function

    def variant(self, function: F) -> F:
        """Marks a function that does any untimed set-up and returns the function to time."""
        self._variants[function.__name__] = function
        return function

    def figure(self, function: F) -> F:
        """Marks a function that returns one number about a point. It is not timed, and may ask for `call`."""
        self._figures[function.__name__] = function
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
        return Built(run, offered, self._figures)


class Built:
    """One point, ready to be called."""

    def __init__(
        self, run: Callable[..., Any], offered: dict[str, Any], figures: dict[str, Callable[..., Any]]
    ) -> None:
        self._run, self._inputs, self._offered, self._figures = run, offered["inputs"], offered, figures

    def __call__(self) -> Any:
        return self._run(*self._inputs)

    def figure(self, name: str) -> Any:
        return _call(self._figures[name], self._offered | {"call": self})


def _call(function: Callable[..., Any], offered: Mapping[str, Any]) -> Any:
    wanted = inspect.signature(function).parameters
    return function(**{name: value for name, value in offered.items() if name in wanted})
