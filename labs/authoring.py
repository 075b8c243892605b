"""All that a lab's `experiments.py` needs. Timing, synchronising and charts are the engine's business."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Experiment:
    """The code behind one `:::{experiment}` block. Assign it to a variable with the block's name.

    Marked functions ask by name for what they need: any parameter, `device`, `variant`, and `inputs`.
    """

    def __init__(self) -> None:
        self._inputs: Callable[..., tuple[Any, ...]] = tuple
        self._variants: dict[str, Callable[..., Callable[..., Any]]] = {}

    def inputs(self, function: F) -> F:
        """Marks the function that makes a tuple of arguments for one point. It is not timed."""
        self._inputs = function
        return function

    def variant(self, function: F) -> F:
        """Marks a function that does any untimed set-up and returns the function to time."""
        self._variants[function.__name__] = function
        return function

    def build(self, variant: str, device: Any, params: Mapping[str, Any]) -> Callable[[], Any]:
        """One point, ready to be called."""
        offered = {**params, "device": device, "variant": variant}
        inputs = _call(self._inputs, offered)
        if not isinstance(inputs, tuple):
            raise TypeError("the inputs function must return a tuple, such as `(x,)`")
        run = _call(self._variants[variant], offered | {"inputs": inputs})
        if not callable(run):
            raise TypeError(f"the variant {variant} must return the function to time")
        return lambda: run(*inputs)


def _call(function: Callable[..., Any], offered: Mapping[str, Any]) -> Any:
    wanted = inspect.signature(function).parameters
    return function(**{name: value for name, value in offered.items() if name in wanted})
