"""Everything that the engine asks of a kind of device."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

import torch

from brrrlab.engine.profiling.trace import Event
from brrrlab.measurement.results import Device

Call = Callable[[], object]

# The least time spent sampling one call, and the standard error of the median, as a share of it, at which
# sampling may stop. A GPU runs nothing but our kernels, and repeats their times closely. A CPU is shared
# with the operating system, so it takes longer to reach less.
SAMPLE_S = {"cuda": 0.006, "cpu": 0.08}
STEADY = {"cuda": 0.002, "cpu": 0.01}

# Touching this much pushes everything else out of a cache: it is five times an H100's 50 MB of L2.
FLUSH_BYTES = 256 * 2**20
# Data that fits in the cache makes for a brief call, so a hot sample is the mean of this many.
HOT_CALLS = 8
# A clock can read zero for a call that does nothing, and rates divide by the time.
SHORTEST_S = 1e-9


class Lap(NamedTuple):
    """One call, by the host's stopwatch."""

    host_s: float  # Until the call returned.
    wall_s: float  # Until its work was done.


class Probe(NamedTuple):
    """A call that presses on one limit of the device. Its ceiling is `amount` over the call's time."""

    call: Call
    amount: float  # The bytes that one call moves, or the FLOPs that it does.
    bursts: int = 3  # How often it is timed. The best is kept.
    sample_s: float | None = None
    hot: bool = False


class Backend(ABC):
    def __init__(self, device: Device) -> None:
        self.device = device
        self.sample_s = SAMPLE_S[device.kind]
        self.steady_error = STEADY[device.kind]

    # The device itself, for devices.py.

    @staticmethod
    @abstractmethod
    def describe() -> Device:
        """This machine's device of this kind, without ceilings."""

    @abstractmethod
    def prepare(self) -> None:
        """Set whatever PyTorch must be told in order to use all of the device."""

    @abstractmethod
    def physical_id(self) -> str:
        """A name that no other physical device has."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait until the device has done all that it was asked to."""

    def free_bytes(self) -> int | None:
        """The memory that nobody holds, where the device has memory of its own."""
        return None

    def give_back_memory(self) -> None:
        """Let other processes have the memory that this one has freed."""
        return

    # For timing.py.

    def lap(self, call: Call) -> Lap:
        start = time.perf_counter()
        call()
        returned = time.perf_counter()
        self.synchronize()
        done = time.perf_counter()
        return Lap(host_s=max(returned - start, SHORTEST_S), wall_s=done - start)

    @abstractmethod
    def flush_bytes(self) -> int:
        """The size of the buffer that `flush` needs."""

    @abstractmethod
    def flush(self, buffer: torch.Tensor) -> None:
        """Push everything but `buffer` out of the cache."""

    @abstractmethod
    def flushes_per_sample(self, host_s: float, flush_s: float) -> int:
        """How many flushes, of `flush_s` each, go before a call that takes `host_s` to return."""

    @abstractmethod
    def sample_cold(self, call: Call, flush: Call, flushes: int, count: int) -> list[float]:
        """`count` device times in seconds, each of one call that starts with a flushed cache."""

    @abstractmethod
    def sample_hot(self, call: Call, flush: Call, flushes: int, count: int) -> list[float]:
        """`count` device times, each the mean of HOT_CALLS calls after one that fills the cache."""

    @abstractmethod
    def watch_for_disturbance(self) -> Callable[[], bool]:
        """A function that says whether other programs have slowed the device since this moment."""

    # For calibration.py. A probe that the device cannot run raises a UserError that says why.

    rest_s: float  # The pause before each burst of a probe.
    memory_probe_bytes: int  # Several times any cache, so that the bytes come from memory.
    matmul_sizes: tuple[int, ...]  # The square matmuls to try, smallest first.
    longest_matmul_s: float  # A size that would take longer than this is left out.

    @abstractmethod
    def require_arithmetic(self, ceiling: str, capability: float) -> None:
        """Refuse a matmul ceiling that the device has no hardware for."""

    @abstractmethod
    def cache_probes(self) -> Iterator[Probe]:
        """Calls whose data stays in the cache."""

    @abstractmethod
    def vector_probe(self) -> Probe | None:
        """Nothing but fp32 multiply-adds. None where an fp32 matmul already shows their peak."""

    @abstractmethod
    def transfer_probe(self, upload: bool, pinned: bool) -> Probe:
        """A copy to or from the host's memory."""

    # For instruments.py.

    @abstractmethod
    def read_gauges(self, call: Call, counters: bool) -> dict[str, float]:
        """How hard the device works while `call` repeats. `counters` allows its activity counters."""

    def read_gauges_at_once(self, call: Call, counters: bool) -> dict[str, float]:
        """The same for a long call that has only just run, so that the gauges need no time to settle."""
        return self.read_gauges(call, counters)

    @abstractmethod
    def profile(self, call: Call, wall_s: float, detailed: bool = True) -> tuple[list[Event], int]:
        """The profiler's events for one call, and the most bytes that it held beyond what it started with.

        Unless `detailed`, the events have no shapes, and the bytes are 0 where only events could tell them.
        """
