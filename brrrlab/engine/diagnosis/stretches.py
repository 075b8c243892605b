"""Finds the stretches of a trace in which the host ran no operator, and the lines that it was at."""

from bisect import bisect_left
from collections.abc import Iterator
from operator import itemgetter

from brrrlab.engine.profiling.host_log import HostLog
from brrrlab.engine.profiling.trace import DRIVER_CALLS, Trace
from brrrlab.measurement.operators import GLOO, NOWHERE, Site

# Getting from one operator to the next takes some tens of microseconds under the profiler. This is more.
LONG_S = 150e-6


def python_stretches(trace: Trace, host: HostLog) -> list[tuple[float, Site]]:
    """The end and the site of each. The site is NOWHERE if no sample tells it."""
    sample_times_s = [sample.time_s for sample in host.samples]
    found = []
    unsampled = []
    # A loop repeats its stretches, most of them too brief for a sample. One that was caught speaks for all
    # that follow the same operator. In a skimmed call, one that happened once cannot speak for repeated ones.
    site_after: dict[tuple[Site, bool], Site] = {}
    for start_s, end_s, last_site in long_gaps(trace, host):
        before = (last_site, trace.sampling.weight_at(end_s) > 1)
        inside = host.samples[bisect_left(sample_times_s, start_s) : bisect_left(sample_times_s, end_s)]
        inside = [sample for sample in inside if sample.site.line]
        if not inside:
            unsampled.append((end_s, before))
            continue
        # A sample stands for the time up to it: the sampler cannot run during a long call into C, and gets
        # its turn just as that returns.
        for sample, following in zip(inside, [*inside[1:], None], strict=True):
            if following is None:
                found.append((end_s, sample.site))
            elif following.site != sample.site:
                found.append((sample.time_s, sample.site))
        site_after[before] = inside[-1].site
    return found + [(end_s, site_after.get(before, NOWHERE)) for end_s, before in unsampled]


def long_gaps(trace: Trace, host: HostLog) -> Iterator[tuple[float, float, Site]]:
    """Each long gap's start and end, and the site of the last operator before it."""
    occupied = [(mark.start_s, mark.end_s, mark.site) for mark in host.marks]
    for span in trace.host:
        # Other spans, such as the one around an optimiser's step, have Python inside them.
        if span.op:
            occupied.append((span.start_s, span.end_s, span.op.site))
        elif span.parent and span.parent.op:
            continue  # It lies inside one that we have.
        elif span.name.startswith(("aten::", GLOO)) or span.category in DRIVER_CALLS:
            occupied.append((span.start_s, span.end_s, NOWHERE))
    occupied += [(each.start_s, each.end_s, NOWHERE) for each in trace.sampling.untraced]
    returned_s = min(host.returned_s, trace.duration_s)
    occupied.append((returned_s, trace.duration_s, NOWHERE))
    occupied.sort(key=itemgetter(0))

    until_s, last_site = 0.0, NOWHERE
    for start_s, end_s, site in occupied:
        if start_s - until_s >= LONG_S:
            yield until_s, start_s, last_site
        if end_s > until_s:
            until_s = end_s
        if site.line:
            last_site = site
