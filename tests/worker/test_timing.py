"""The timer's bookkeeping, on a clock that the test turns. How accurate it is belongs in benchmarks/."""

import itertools
import time

import pytest
import torch

from brrrlab.engine import devices, instruments, timing


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0.0
        cold = False

        def flush(self):
            self.now, self.cold = self.now + 0.001, True

    clock = Clock()
    monkeypatch.setattr(timing.time, "perf_counter", lambda: clock.now)
    monkeypatch.setattr(timing.Timer, "_flush", lambda timer: clock.flush())
    return clock


def measure(clock, durations, sample_s=None):
    def call():
        clock.now += next(durations) * (2 if clock.cold else 1)
        clock.cold = False

    return timing.Timer(devices.describe("cpu")).measure(call, sample_s)


def test_device_time_is_cold_and_wall_time_is_hot(clock):
    result = measure(clock, itertools.repeat(0.001))
    assert (result.device_s, result.wall_s) == pytest.approx((0.002, 0.001))


@pytest.mark.parametrize(("laps_s", "wall_s"), [([1, 1.02], 1.01), ([1, 1.5, 1.1], 1.1)])
def test_a_very_long_call_gets_a_third_lap_only_if_two_disagree(clock, laps_s, wall_s):
    remaining = list(laps_s)

    def call():
        clock.now += remaining.pop(0)

    timer = timing.Timer(devices.describe("cpu"))
    result = timer.measure_if_very_long(call, meanwhile=lambda take_a_lap: take_a_lap())
    assert (result.wall_s, result.samples, remaining) == (pytest.approx(wall_s), len(laps_s), [])


def test_an_outlier_moves_neither_the_median_nor_the_bars(clock):
    result = measure(clock, itertools.chain([0.001] * 3, [0.03], itertools.repeat(0.001)))
    assert (result.device_s, result.device_high_s) == pytest.approx((0.002, 0.002))


def test_an_unsteady_call_is_sampled_for_longer_and_says_so(clock):
    steady = measure(clock, itertools.repeat(0.001))
    unsteady = measure(clock, itertools.cycle([0.0005, 0.001, 0.0015]))
    assert unsteady.samples > 1.5 * steady.samples
    assert unsteady.device_low_s < unsteady.device_s < unsteady.device_high_s


def stopwatch(clock, durations):
    """The wall time, and what was spent on finding it."""

    def call():
        clock.now += next(durations)

    timer = timing.Timer(devices.describe("cpu"))
    start = clock.now
    return timer.wall(call), clock.now - start


def test_two_slow_laps_in_three_do_not_set_the_wall_time(clock):
    wall_s, _ = stopwatch(clock, itertools.chain([0.042, 0.019, 0.045], itertools.repeat(0.019)))
    assert wall_s == pytest.approx(0.019)


def test_extra_laps_are_for_unsteady_calls_and_come_to_an_end(clock):
    assert stopwatch(clock, itertools.repeat(0.02))[1] == pytest.approx(0.06)
    assert 0.2 < stopwatch(clock, itertools.cycle([0.02, 0.04, 0.06]))[1] < 0.5


def test_a_chosen_sampling_time_follows_a_warm_up(clock):
    quick_at_first = itertools.chain([0.001] * 50, itertools.repeat(0.002))
    result = measure(clock, quick_at_first, sample_s=0.4)
    assert (result.device_low_s, result.device_s) == pytest.approx((0.004, 0.004))


def test_an_interrupted_take_is_not_the_one_that_is_traced():
    x, calls = torch.ones(4), itertools.count()

    def call():
        return x.sin() if next(calls) in (0, 2) else (time.sleep(0.2), x.cos())

    names = {
        event.get("name") for event in instruments.capture(call, devices.describe("cpu"), wall_s=1e-5)[0]
    }
    assert "aten::sin" in names and "aten::cos" not in names
