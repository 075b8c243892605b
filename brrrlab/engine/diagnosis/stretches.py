"""Finds the stretches of a trace in which the host ran no operator, and the lines that it was at."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import itemgetter
from typing import NamedTuple

from brrrlab.engine.profiling.host_log import SAMPLE_EVERY_S, HostLog, Sample
from brrrlab.engine.profiling.trace import DRIVER_CALLS, Trace
from brrrlab.measurement.operators import GLOO, NOWHERE, Site

# Getting from one operator to the next takes some tens of microseconds under the profiler. This is more.
LONG_S = 150e-6
JUST_BEFORE_S = 100e-6  # A sample taken as an operator ends holds up what follows it.
# Of the gaps that should have had no sample: how many it takes to judge by, and what share is too few.
FEWEST_TO_TELL = 10
FAR_FEWER = 0.3


class _Gap(NamedTuple):
    start_s: float
    end_s: float
    last_site: Site
    samples: list[Sample]
    is_held_up: bool
    """Whether the stack was sampled in it, or only just before it."""

    @property
    def after_line(self) -> tuple[str, int]:
        return self.last_site.file, self.last_site.line

    @property
    def chance_of_a_sample(self) -> float:
        """That a gap of this length, at a time chosen at random, would be held up."""
        return min(1, (self.end_s - self.start_s + JUST_BEFORE_S) / SAMPLE_EVERY_S)


def python_stretches(trace: Trace, host: HostLog) -> list[tuple[float, Site]]:
    """The end and the site of each. The site is NOWHERE if no sample tells it."""
    found = []
    unsampled = []
    # A loop repeats its stretches, most of them too brief for a sample. One that was caught speaks for all
    # that follow the same operator. In a skimmed call, one that happened once cannot speak for repeated ones.
    site_after: dict[tuple[Site, bool], Site] = {}
    gaps = _sampled_gaps(trace, host)
    ours = _made_by_the_sampler(gaps, trace)
    for _, end_s, last_site, inside, _ in gaps:
        if end_s in ours:
            found.append((end_s, NOWHERE))
            continue
        before = (last_site, trace.sampling.weight_at(end_s) > 1)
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


def _sampled_gaps(trace: Trace, host: HostLog) -> list[_Gap]:
    samples = [sample for sample in host.samples if sample.site.line]
    times_s = [sample.time_s for sample in samples]
    gaps = []
    for start_s, end_s, last_site in long_gaps(trace, host):
        first, last = bisect_left(times_s, start_s), bisect_left(times_s, end_s)
        is_held_up = bisect_left(times_s, start_s - JUST_BEFORE_S) < last
        gaps.append(_Gap(start_s, end_s, last_site, samples[first:last], is_held_up))
    return gaps


def _made_by_the_sampler(gaps: list[_Gap], trace: Trace) -> set[float]:
    """Taking a sample holds Python up, on some hosts long enough to make a gap. Returns the ends of those.

    Their samples show lines that are launching operators. And their number gives them away: if one real gap
    in four is sampled, then three go without for each that is, but all of the sampler's own have a sample.
    """
    launching = {(span.op.site.file, span.op.site.line) for span in trace.host if span.op}
    suspects: dict[tuple[str, int], list[_Gap]] = defaultdict(list)
    undisturbed: Counter[tuple[str, int]] = Counter()
    for gap in gaps:
        lines = {(sample.site.file, sample.site.line) for sample in gap.samples}
        if not gap.is_held_up:
            undisturbed[gap.after_line] += 1
        elif gap.chance_of_a_sample < 1 and lines <= launching:
            suspects[gap.after_line].append(gap)

    ends_s: set[float] = set()
    for line, held_up in suspects.items():
        expected = sum(1 / gap.chance_of_a_sample - 1 for gap in held_up)
        if expected >= FEWEST_TO_TELL and undisturbed[line] < FAR_FEWER * expected:
            ends_s.update(gap.end_s for gap in held_up)
    return ends_s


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
