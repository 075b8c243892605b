"""Measures how long a call waits for a DataLoader's workers.

Workers run ahead, and deliver in bursts. Most calls then find a batch ready, and a few wait long. So neither
the median call nor the one traced call shows the wait: only the mean of many calls in a row does.
"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest.mock import patch

from torch.utils.data.dataloader import _MultiProcessingDataLoaderIter as WorkersIterator

from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import NOWHERE, STARTING_WORKERS, Site

# Each of the two stretches, one to use up the batches made ahead and one to measure, takes at most this long.
LONGEST_S = 1.2


@dataclass
class Waiting:
    wait_s: float = 0
    batches: int = 0
    site: Site = NOWHERE
    ahead: int = 0
    """How many batches the workers may make before they are asked."""
    starting_s: float = 0
    """The part of the wait that went to starting workers and to ending them."""


@contextmanager
def watch(locator: Locator) -> Iterator[Waiting]:
    waiting = Waiting()
    next_data = WorkersIterator._next_data
    is_fetching = False

    def timed_next_data(iterator: Any) -> Any:
        nonlocal is_fetching
        waiting.site = locator.locate(sys._getframe())
        waiting.ahead = iterator._num_workers * iterator._prefetch_factor
        waiting.batches += 1
        is_fetching, since_s = True, time.perf_counter()
        try:
            return next_data(iterator)
        finally:
            is_fetching = False
            waiting.wait_s += time.perf_counter() - since_s

    def timing(start_or_end: Callable[..., None]) -> Callable[..., None]:
        def timed(*args: Any) -> None:
            since_s = time.perf_counter()
            start_or_end(*args)
            spent_s = time.perf_counter() - since_s
            waiting.starting_s += spent_s
            if not is_fetching:  # Asking for a batch after the last one ends the workers, and is timed above.
                waiting.wait_s += spent_s

        return timed

    with (
        patch.object(WorkersIterator, "_next_data", timed_next_data),
        patch.object(WorkersIterator, "__init__", timing(WorkersIterator.__init__)),
        patch.object(WorkersIterator, "_shutdown_workers", timing(WorkersIterator._shutdown_workers)),
    ):
        yield waiting


def sustained(lap: Callable[[], object], ahead: int, locator: Locator) -> tuple[float, Waiting]:
    """The mean wall time of a call once the workers' head start is used up, and its mean wait for them."""
    _repeat(lap, 2 * ahead, locator)
    calls, wall_s, waiting = _repeat(lap, 3 * ahead, locator)
    if waiting.starting_s > waiting.wait_s / 2:
        waiting.site = waiting.site._replace(called=STARTING_WORKERS)
    waiting.wait_s /= calls
    waiting.starting_s /= calls
    return wall_s / calls, waiting


def _repeat(lap: Callable[[], object], batches: int, locator: Locator) -> tuple[int, float, Waiting]:
    calls = 0
    start = time.perf_counter()
    with watch(locator) as waiting:
        while waiting.batches < batches and time.perf_counter() - start < LONGEST_S:
            lap()
            calls += 1
    return calls, time.perf_counter() - start, waiting
