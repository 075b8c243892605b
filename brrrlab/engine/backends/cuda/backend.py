"""The GPU's back end.

A call on a GPU only puts kernels in a queue, and returns. The GPU works through the queue in its own time. To
time that work, we put two events in the same queue, and the GPU stamps each with its clock as it gets there:

    Python queues:  flush, start, kernel, end, flush, start, kernel, end, then waits
    the GPU runs:     [     flush     ]|[ kernel ]|[     flush     ]|[ kernel ]|
                                     start       end              start       end
"""

import math
from collections.abc import Callable, Iterator

import msgspec
import torch
from torch.profiler import ProfilerActivity, record_function

from brrrlab.core.errors import UserError
from brrrlab.engine.backends.base import FLUSH_BYTES, HOT_CALLS, SHORTEST_S, Backend, Call, Probe
from brrrlab.engine.backends.cuda import hardware, probes, telemetry
from brrrlab.engine.profiling import profiler
from brrrlab.engine.profiling.trace import WINDOW, Event

EVENTS_S = 30e-6  # Roughly what Python spends on queueing a sample's two events and its flush.
HOST_MARGIN = 1.3  # Python's time varies from one call to the next.
# A flush writes 256 MiB, which takes 90 µs at an H100's 3 TB/s. So four cover a call that takes up to
# 4 × 90 / 1.3 − 30 = 250 µs to launch. A slower launch than that is the call's own problem, and shows.
MAX_FLUSHES = 4
LONG_CALL_S = 0.15


class CudaBackend(Backend):
    # The device itself.

    describe = staticmethod(hardware.describe)

    def prepare(self) -> None:
        """PyTorch uses all of a GPU without being told."""

    def physical_id(self) -> str:
        return f"gpu-{torch.cuda.get_device_properties(0).uuid}"

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def free_bytes(self) -> int | None:
        return hardware.free_bytes()

    def give_back_memory(self) -> None:
        torch.cuda.empty_cache()  # PyTorch keeps what it has freed, for its own next tensors.

    # Timing.

    def flush_bytes(self) -> int:
        return FLUSH_BYTES

    def flush(self, buffer: torch.Tensor) -> None:
        # Writing leaves the cache full of lines that are still owed to memory. The kernel pays for those,
        # and so makes up for the end of its own output, which is still in the cache when it ends.
        buffer.zero_()

    def flushes_per_sample(self, host_s: float, flush_s: float) -> int:
        """Enough to keep the GPU busy while Python queues one sample, and no more.

        If the GPU catches up with Python, it waits between the first stamp and the kernel, and the wait is
        booked as the kernel's time. A compiled function takes longer to launch than one flush takes on a
        fast card. But flushes that are not needed rest the card, and a matmul at the power limit then reads
        some 5% faster.
        """
        queueing_s = HOST_MARGIN * (host_s + EVENTS_S)
        return min(MAX_FLUSHES, math.ceil(queueing_s / flush_s))

    def sample_cold(self, call: Call, flush: Call, flushes: int, count: int) -> list[float]:
        event_pairs = [(_timing_event(), _timing_event()) for _ in range(count)]
        for _ in range(MAX_FLUSHES):  # A head start for Python.
            flush()
        for start, end in event_pairs:
            for _ in range(flushes):
                flush()
            start.record()
            call()
            end.record()
        torch.cuda.synchronize()  # Only once, so that the queue never runs dry between samples.
        return [_between_s(start, end) for start, end in event_pairs]

    def sample_hot(self, call: Call, flush: Call, flushes: int, count: int) -> list[float]:
        samples = []
        for _ in range(count):
            start = _timing_event()
            end = _timing_event()
            # Here flushes only give Python time to queue the burst. Half as many a call are enough, because
            # there are no events between the calls.
            for _ in range(flushes * HOT_CALLS // 2):
                flush()
            call()  # Fills the cache.
            start.record()
            for _ in range(HOT_CALLS):
                call()
            end.record()
            torch.cuda.synchronize()
            samples.append(_between_s(start, end) / HOT_CALLS)
        return samples

    def watch_for_disturbance(self) -> Callable[[], bool]:
        return lambda: False  # Programs that compete for the host's cores do not slow a kernel.

    # Calibration.

    rest_s = 0.05  # Lets the card come back from its power limit.
    memory_probe_bytes = 2**30
    matmul_sizes = (2048, 4096, 8192)
    longest_matmul_s = 0.01

    def require_arithmetic(self, ceiling: str, capability: float) -> None:
        if self.device.capability and self.device.capability < capability:
            raise UserError(f"This card has no hardware for it: that takes compute capability {capability}.")

    def cache_probes(self) -> Iterator[Probe]:
        yield probes.cache(self.device)

    def vector_probe(self) -> Probe:
        return probes.multiply_adds(self.device)

    def transfer_probe(self, upload: bool, pinned: bool) -> Probe:
        return probes.transfer(upload, pinned)

    # Instruments.

    def read_gauges(self, call: Call, counters: bool) -> dict[str, float]:
        return telemetry.read(call, counters)

    def read_gauges_at_once(self, call: Call, counters: bool) -> dict[str, float]:
        return telemetry.read(call, counters, has_just_run=True)

    def profile(self, call: Call, wall_s: float, detailed: bool = True) -> tuple[list[Event], int]:
        with profiler.recording(
            [ProfilerActivity.CPU, ProfilerActivity.CUDA], allocations=False, shapes=detailed
        ) as recorded:
            # The first call pays for the profiler's own start. Before a long one, a tiny one is enough.
            if wall_s < LONG_CALL_S:
                call()
            else:
                torch.zeros(1, device="cuda")
            torch.cuda.synchronize()
            torch.cuda.reset_peak_memory_stats()
            held_bytes = torch.cuda.memory_allocated()
            with record_function(WINDOW):
                call()
                torch.cuda.synchronize()
        events = profiler.events_of(recorded, msgspec.json.decode)
        return events, torch.cuda.max_memory_allocated() - held_bytes


def _timing_event() -> torch.cuda.Event:
    return torch.cuda.Event(enable_timing=True)  # type: ignore[no-untyped-call,unused-ignore]


def _between_s(start: torch.cuda.Event, end: torch.cuda.Event) -> float:
    elapsed_ms: float = start.elapsed_time(end)
    return max(elapsed_ms / 1e3, SHORTEST_S)
