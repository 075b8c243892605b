"""Which line gets the blame for a stretch in which the host ran no operator, on made-up traces."""

import pytest

from brrrlab.engine.diagnosis import stretches
from brrrlab.engine.profiling.host_log import HostLog, Sample
from brrrlab.engine.profiling.trace import Span, Trace
from brrrlab.measurement.operators import NOWHERE, Op, Site


def test_the_python_after_a_loop_is_not_taken_for_that_between_its_turns():
    in_loop, afterwards = Site("program.py", 1), Site("program.py", 2)
    op = Op("aten::cos", "pointwise", site=in_loop)
    traced = Trace(4, [Span(op.name, "cpu_op", 0, start_s, 1, {}, op=op) for start_s in (0, 2)], [])
    traced.sampling.extend(3, weight=50)
    traced.sampling.extend(4, weight=1)
    found = stretches.python_stretches(traced, HostLog(samples=[Sample(3.5, afterwards)]))
    assert sorted(found) == [(2, NOWHERE), (4, afterwards)]


@pytest.mark.parametrize("every_turn_pauses", [True, False])
def test_a_pause_that_comes_only_with_a_sample_is_the_samplers_own(every_turn_pauses):
    """On an H100's host, a gap between operators lasted 9 µs, or 250 µs if the stack was sampled in it."""
    site = Site("program.py", 1)
    op = Op("aten::cos", "pointwise", site=site)
    spans, samples, now_s = [], [], 0.0
    for turn in range(100):
        spans.append(Span(op.name, "cpu_op", 0, now_s, 50e-6, {}, op=op))
        is_sampled = turn % 4 == 0
        if is_sampled:
            samples.append(Sample(now_s + 100e-6, site))
        now_s += 50e-6 + (250e-6 if is_sampled or every_turn_pauses else 9e-6)
    found = stretches.python_stretches(Trace(now_s, spans, []), HostLog(samples=samples))
    assert [blamed for _, blamed in found] == ([site] * 100 if every_turn_pauses else [NOWHERE] * 25)
