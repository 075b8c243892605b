"""Holds off Python's garbage collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

RARE_THRESHOLD = 100_000
"""New objects between collections. Python's own is 700, or 2,000 from 3.13."""


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Python's collector can pause for longer than the call takes."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """For a process that is loading. Nearly all that it makes stays, so collecting it would be wasted."""
    thresholds = gc.get_threshold()
    gc.set_threshold(RARE_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
