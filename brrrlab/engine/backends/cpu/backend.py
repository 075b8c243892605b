"""The CPU's back end. It is the simpler one: when a call returns, its work is done."""

import time
from collections.abc import Callable, Iterator
from operator import itemgetter

import msgspec
import torch
from torch.profiler import ProfilerActivity, record_function

from brrrlab.core.errors import UserError
from brrrlab.engine.backends.base import FLUSH_BYTES, HOT_CALLS, Backend, Call, Probe
from brrrlab.engine.backends.cpu import hardware
from brrrlab.engine.backends.cpu.contention import Contention
from brrrlab.engine.profiling import profiler
from brrrlab.engine.profiling.trace import WINDOW, Event

# The first call under the profiler pays for its start. In a call longer than this, that does not matter.
WARM_BELOW_S = 0.05
# One interruption can outweigh all of a brief call, so the quickest of several takes is kept.
BRIEF_S = 0.01
TAKES = 3
GAUGE_S = 0.1  # How long the call repeats while its use of the cores is read.


class CpuBackend(Backend):
    # The device itself.

    describe = staticmethod(hardware.describe)

    def prepare(self) -> None:
        torch.set_num_threads(self.device.processors)

    def physical_id(self) -> str:
        # All cores share the memory, so a machine is one device.
        return f"cpu-{hardware.machine_id()}"

    def synchronize(self) -> None:
        """There is never anything to wait for."""

    # Timing.

    def flush_bytes(self) -> int:
        # A cache does not always evict its oldest line, so reading just its size would leave some behind.
        return min(2 * self.device.cache_bytes, FLUSH_BYTES)

    def flush(self, buffer: torch.Tensor) -> None:
        buffer.sum()

    def flushes_per_sample(self, host_s: float, flush_s: float) -> int:
        return 1

    def sample_cold(self, call: Call, flush: Call, flushes: int, count: int) -> list[float]:
        samples = []
        for _ in range(count):
            flush()
            samples.append(self.lap(call).wall_s)
        return samples

    def sample_hot(self, call: Call, flush: Call, flushes: int, count: int) -> list[float]:
        def burst() -> None:
            for _ in range(HOT_CALLS):
                call()

        samples = []
        for _ in range(count):
            call()  # Fills the cache.
            samples.append(self.lap(burst).wall_s / HOT_CALLS)
        return samples

    def watch_for_disturbance(self) -> Callable[[], bool]:
        contention = Contention()
        return lambda: contention.disturbed

    # Calibration.

    rest_s = 0
    memory_probe_bytes = 256 * 2**20
    matmul_sizes = (256, 512, 1024, 2048)
    longest_matmul_s = 0.1

    def require_arithmetic(self, ceiling: str, capability: float) -> None:
        if ceiling in ("tf32", "fp8"):
            raise UserError("A CPU has no such arithmetic.")

    def cache_probes(self) -> Iterator[Probe]:
        # Which level of cache is fastest through PyTorch depends on the processor: a small tensor sits in a
        # quicker one, but spends more of its time being launched. So try from 256 KiB to 4 MiB, twice each.
        for elements in (2**16, 2**17, 2**18, 2**20):
            for _ in range(2):
                values = torch.rand(elements)
                # Negating in place reads and writes every byte.
                yield Probe(values.neg_, 2 * values.nbytes, bursts=1, sample_s=0.02, hot=True)

    def vector_probe(self) -> None:
        """A CPU's matmul runs on its vector units, close to their peak."""

    def transfer_probe(self, upload: bool, pinned: bool) -> Probe:
        raise UserError("A CPU works in the host's memory, so nothing is transferred.")

    # Instruments.

    def read_gauges(self, call: Call, counters: bool) -> dict[str, float]:
        start = time.perf_counter()
        used_before_s = time.process_time()  # Summed over all of our threads.
        while time.perf_counter() < start + GAUGE_S:
            call()
        used_s = time.process_time() - used_before_s
        available_s = (time.perf_counter() - start) * self.device.processors
        return {"core_use": min(1, used_s / available_s)}

    def profile(self, call: Call, wall_s: float, detailed: bool = True) -> tuple[list[Event], int]:
        takes = TAKES if 0 < wall_s < BRIEF_S else 1
        with profiler.recording([ProfilerActivity.CPU], allocations=detailed, shapes=detailed) as recorded:
            if wall_s < WARM_BELOW_S:
                call()
            for _ in range(takes):
                with record_function(WINDOW):
                    call()
        events = _quickest_take(profiler.events_of(recorded, msgspec.json.decode))
        return events, _peak_bytes(events)


def _quickest_take(events: list[Event]) -> list[Event]:
    takes = [event for event in events if event.get("name") == WINDOW]
    quickest = min(takes, key=itemgetter("dur"))
    return [event for event in events if 0 <= event.get("ts", 0) - quickest["ts"] <= quickest["dur"]]


def _peak_bytes(events: list[Event]) -> int:
    """PyTorch keeps no total for the host's memory, so replay the allocations and frees that it traced."""
    changes = []
    for event in events:
        if event.get("name") == "[memory]":
            changes.append((event["ts"], event["args"]["Bytes"]))  # Negative for a free.
    held_bytes = 0
    peak_bytes = 0
    for _, change in sorted(changes):
        held_bytes += change
        peak_bytes = max(peak_bytes, held_bytes)
    return peak_bytes
