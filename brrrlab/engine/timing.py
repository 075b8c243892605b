"""How long a call takes.

Two clocks answer two questions. Device time asks how long the hardware worked, starting from a cold
cache: it is the honest denominator of FLOPS and bandwidth. Wall time asks how long a person waited,
Python and launches included. A GPU returns from a call before it has done the work, so neither can be
read off a stopwatch around the call.

This file decides how many samples to take, and what to make of them. How one sample is taken is the back
end's business: see `sample_cold` in backends/cpu/backend.py and backends/cuda/backend.py.
"""

import math
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch

from brrrlab.core.collector import no_garbage_collection
from brrrlab.engine import backends
from brrrlab.engine.backends.base import HOT_CALLS, Lap
from brrrlab.measurement.results import Device, Timing

Call = Callable[[], object]
Sampler = Callable[[int], list[float]]  # Takes that many samples of the device time.

# An idle GPU runs at a fraction of its clock, and takes some tens of milliseconds to wake.
WAKE_UP_S = 0.05
# A card under full load lowers its clock only after some 50 ms. A caller who chooses the sampling time is
# after that settled speed, so this share of the time is spent on warming up first.
WARM_UP_SHARE = 0.25

# Device time.
PATIENCE = 3  # An unsteady call is sampled for up to this many times the usual time.
MAX_BATCH = 200  # The most samples that are queued at once.
SLOW_CALL_S = 0.02  # A call this long outlasts the interruptions of a scheduler, which take a few ms.
LONG_CALL_S = 5 * SLOW_CALL_S  # A longer call is sampled three times at least, and any other five.

# Wall time. The longer a call, the less an interruption matters to it, and the more each lap costs.
ONE_LAP_ABOVE_S = 25 * SLOW_CALL_S
THREE_LAPS_ABOVE_S = SLOW_CALL_S / 10
# While the median's standard error is above this share of it, the stopwatch goes on, within both limits.
STEADY_WALL = 0.03
MOST_LAPS = 21
MOST_LAPS_S = 0.4

# Launching and a cold cache are far less than 1% of a call this long, so its wall time is its device time.
VERY_LONG_CALL_S = 0.2
FEWEST_LONG_LAPS = 3


class Timer:
    """Times calls on one device. Keep one for many calls: making it wakes the device and takes 256 MiB."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._backend = backends.of(device)
        floats = self._backend.flush_bytes() // 4
        self._flush_buffer = torch.ones(floats, device=device.kind)
        # Flushing wakes the device, and the last flush shows how long one takes.
        self._flush_s = self._warm_up(self._flush, WAKE_UP_S).wall_s

    def measure(self, call: Call, sample_s: float | None = None, hot: bool = False) -> Timing:
        """Time a call that has already been run once, so that compiling is not part of it.

        With `sample_s`, sampling follows a warm-up and lasts about that long, however steady or unsteady the
        times are. With `hot`, the call finds its data in the cache.
        """
        backend = self._backend
        was_disturbed = backend.watch_for_disturbance()
        with no_garbage_collection():
            # 1. Find out roughly how long the call takes.
            rough = self._warm_up(call, WARM_UP_SHARE * (sample_s or 0))

            # 2. From that, plan how to take a sample, and how many of them fill the sampling time.
            flushes = backend.flushes_per_sample(rough.host_s, self._flush_s)
            take_samples = backend.sample_hot if hot else backend.sample_cold
            sampler = partial(take_samples, call, self._flush, flushes)
            batch = self._batch_size(rough, flushes, sample_s or backend.sample_s, hot)

            # 3. Sample the device time.
            if sample_s:
                samples = _sample_for(sampler, batch, sample_s)
            else:
                samples = _sample_until_steady(sampler, batch, backend.sample_s, backend.steady_error)

            # 4. Take the wall time apart from that, with no flushes in the way.
            typical = self._stopwatch(call)

        # 5. Sum up with percentiles. An interruption only ever adds time, and would drag a mean with it.
        p20, _, _, p80 = statistics.quantiles(samples, n=5, method="inclusive")
        return Timing(
            device_s=statistics.median(samples),
            device_low_s=p20,
            device_high_s=p80,
            samples=len(samples),
            wall_s=typical.wall_s,
            host_s=typical.host_s,
            hot=hot,
            disturbed=was_disturbed(),
        )

    def measure_if_very_long(self, call: Call, meanwhile: Callable[[Call], object]) -> Timing | None:
        """Time a very long call in as few laps as can be. None, after one lap, for any other.

        `meanwhile` is something else that needs the call repeated. Its calls count as laps too.
        """
        was_disturbed = self._backend.watch_for_disturbance()
        laps: list[Lap] = []

        def take_a_lap() -> None:
            laps.append(self._backend.lap(call))

        self._backend.synchronize()
        take_a_lap()
        if laps[0].wall_s < VERY_LONG_CALL_S:
            return None
        meanwhile(take_a_lap)
        while len(laps) < FEWEST_LONG_LAPS and not _two_agree(laps):
            take_a_lap()
        times_s = [lap.wall_s for lap in laps]
        wall_s = statistics.median(times_s)
        if wall_s < VERY_LONG_CALL_S:  # The first lap was only still warming up.
            return None
        p20, _, _, p80 = statistics.quantiles(times_s, n=5, method="inclusive")
        return Timing(
            device_s=wall_s,
            device_low_s=p20,
            device_high_s=p80,
            samples=len(laps),
            wall_s=wall_s,
            host_s=statistics.median(lap.host_s for lap in laps),
            disturbed=was_disturbed(),
        )

    def wall(self, call: Call) -> float:
        """The median time from calling to having the result."""
        return self._stopwatch(call).wall_s

    def _flush(self) -> None:
        self._backend.flush(self._flush_buffer)

    def _warm_up(self, call: Call, duration_s: float) -> Lap:
        """Repeat the call for this long, and at least once. Returns the last lap."""
        self._backend.synchronize()  # Earlier work is not this call's.
        deadline = time.perf_counter() + duration_s
        lap = self._backend.lap(call)
        while time.perf_counter() < deadline:
            lap = self._backend.lap(call)
        return lap

    def _batch_size(self, rough: Lap, flushes: int, duration_s: float, hot: bool) -> int:
        """How many samples take about `duration_s`."""
        one_sample_s = rough.wall_s + flushes * self._flush_s
        batch = min(MAX_BATCH, math.ceil(duration_s / one_sample_s))
        if hot:
            batch //= HOT_CALLS
        fewest = 3 if rough.wall_s > LONG_CALL_S else 5
        return max(fewest, batch)

    def _stopwatch(self, call: Call) -> Lap:
        """The median time until a call returns, and until its work is done."""
        self._backend.synchronize()
        start = time.perf_counter()
        laps = [self._backend.lap(call)]

        # Take enough laps to outvote an interruption, and more of a brief call, since they cost so little.
        fewest = _fewest_laps(laps[0].wall_s)
        least_s = self._backend.sample_s / 2
        while len(laps) < fewest or time.perf_counter() - start < least_s:
            laps.append(self._backend.lap(call))

        # Then go on while they disagree. A single lap has nothing to disagree with.
        while 1 < len(laps) < MOST_LAPS and time.perf_counter() - start < MOST_LAPS_S:
            if _relative_error([lap.wall_s for lap in laps]) < STEADY_WALL:
                break
            laps.append(self._backend.lap(call))

        return Lap(
            host_s=statistics.median(lap.host_s for lap in laps),
            wall_s=statistics.median(lap.wall_s for lap in laps),
        )


def _two_agree(laps: list[Lap]) -> bool:
    """The median of three lies between any two of them. So if two agree, a third can change little."""
    return len(laps) == 2 and math.isclose(laps[0].wall_s, laps[1].wall_s, rel_tol=STEADY_WALL)


def _fewest_laps(wall_s: float) -> int:
    if wall_s > ONE_LAP_ABOVE_S:
        return 1
    if wall_s > THREE_LAPS_ABOVE_S:
        return 3
    return 7


def _sample_for(sampler: Sampler, batch: int, duration_s: float) -> list[float]:
    """One batch, then smaller ones until the time is up."""
    start = time.perf_counter()
    samples = sampler(batch)
    # The batch was planned from a rough time. Within a tenth is near enough: more would overshoot.
    while time.perf_counter() - start < 0.9 * duration_s:
        samples += sampler(_top_up(batch))
    return samples


def _sample_until_steady(sampler: Sampler, batch: int, usual_s: float, steady_error: float) -> list[float]:
    """One batch, then smaller ones until the median is well enough known, or patience runs out."""
    start = time.perf_counter()
    samples = sampler(batch)
    while True:
        spent_s = time.perf_counter() - start
        if spent_s >= PATIENCE * usual_s:
            return samples
        # A batch that was planned to take the usual time may fall a little short of it.
        if spent_s >= 0.8 * usual_s and _relative_error(samples) < steady_error:
            return samples
        samples += sampler(_top_up(batch))


def _top_up(batch: int) -> int:
    return max(1, batch // 3)


def _relative_error(samples: list[float]) -> float:
    """The standard error of the median, as a share of it."""
    # For n samples of a normal distribution, the median's standard error is 1.253 σ / √n. Outliers would
    # inflate σ, so we take it from the quartiles, which lie 1.349 σ apart. And 1.253 / 1.349 = 0.93.
    lower_quartile, median, upper_quartile = statistics.quantiles(samples, n=4)
    standard_error = 0.93 * (upper_quartile - lower_quartile) / math.sqrt(len(samples))
    return standard_error / median
