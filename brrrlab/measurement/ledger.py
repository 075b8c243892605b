"""One call's time, written down piece by piece, each piece with the line that it belongs to.

Each entry has two kinds of time. `busy_s` is the device's work for it. `idle_s` is the time that the device
had nothing to do while the host was occupied with it. Together, the entries add up to the explained wall
time.

Findings read the ledger, and *claim* the entries that they explain. A claimed entry has no time left, so no
second is blamed twice.

In a very long call, one entry may stand for several. So a total over entries takes each `calls` times.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypedDict, TypeVar

from brrrlab.measurement.operators import Op, Shapes, Site

# A finding with less than this share of the wall time at stake is left out.
NEGLIGIBLE = 0.05
# A finding names a module only if modules like it hold this share of what is at stake.
MOST_OF_A_STAKE = 0.4
AS_MUCH = 0.9  # A layer with this share of the stake of its twin is its equal.
MAX_OTHER_LINES = 5

Key = TypeVar("Key")
# What a finding may need, and a trace from a file may lack. `dataflow` is to know for certain which operator
# fed which. Without `ceilings`, a typical device's stand in, and serve only to tell the regimes apart.
# Without several `steps`, a cost of starting cannot be told from one that every step pays.
# Without `every_link` between operators, a result may seem unused, or independent of another, when it is not.
Knowledge = Literal["shapes", "ceilings", "dataflow", "every_link", "steps"]


class Skew(NamedTuple):
    """This rank is the last to join the collectives."""

    rank: int
    ranks: int
    waiting_s: float
    """How much longer than this one the others wait in each step, on average."""


class ModuleInfo(NamedTuple):
    kind: str
    parent: str


class CompilerNote(NamedTuple):
    """Something that torch.compile reported: a graph break, a failed guard, or a function given up on."""

    reason: str
    file: str
    line: int
    times: int = 1


@dataclass
class CompilerLog:
    breaks: list[CompilerNote] = field(default_factory=list)
    failed_guards: list[CompilerNote] = field(default_factory=list)
    fallbacks: list[CompilerNote] = field(default_factory=list)


@dataclass
class Program:
    """What is known of the user's code, apart from its times."""

    sources: dict[str, list[str]] = field(default_factory=dict)
    modules: dict[str, ModuleInfo] = field(default_factory=dict)
    compiler: CompilerLog = field(default_factory=CompilerLog)
    functions: dict[tuple[str, int], str] = field(default_factory=dict)
    """A trace has no sources. It names the function at each file and line."""

    def code_at(self, file: str, line: int) -> str:
        lines = self.sources.get(file, [])
        return lines[line - 1].strip() if 0 < line <= len(lines) else self.functions.get((file, line), "")

    def find(self, pattern: str) -> tuple[str, int] | None:
        """The first line whose code, comments aside, matches."""
        for file, lines in self.sources.items():
            for number, text in enumerate(lines, start=1):
                if re.search(pattern, text.partition("#")[0]):
                    return file, number
        return None

    def lineage(self, module: str) -> list[str]:
        """The module, then those that hold it, outwards."""
        names = []
        while module in self.modules:
            names.append(module)
            module = self.modules[module].parent
        return names


class Launch(NamedTuple):
    """A kernel or a copy."""

    name: str
    time_s: float
    blocks: int | None


@dataclass(eq=False, slots=True)
class Entry:
    activity: Literal["operator", "python", "call", "compiling"]
    """A `call` is one that PyTorch does not dispatch, such as torch.cuda.synchronize()."""
    op: Op
    """For anything but an operator, this has only a name."""
    site: Site
    busy_s: float = 0
    idle_s: float = 0
    floor_s: float = 0
    exposed_s: float = 0
    """For a copy between host and device: how long it ran with no kernel beside it."""
    regime: str = "overhead"
    launches: tuple[Launch, ...] = ()
    within: tuple[str, ...] = ()
    """The operators that this one is a step of, the outermost first: `aten::einsum` around `aten::bmm`."""
    outer_shapes: Shapes = ()
    outer_types: tuple[str, ...] = ()
    """Of the outermost one's arguments, as the profiler gives them."""
    waits: int = 0
    wait_s: float = 0
    """How often, and how long, the host waited for the GPU here."""
    allocations: int = 0
    allocating_s: float = 0
    """Requests to the driver for memory, and returns of it."""
    sources: tuple["Entry | None", ...] = ()
    """For each of `op.reads`, the entry that wrote it. None for a tensor from before the call."""
    readers: list["Entry"] = field(default_factory=list)
    calls: int = 1
    """In a skimmed call, it stands for this many like it. Its figures and its stake are those of one."""

    @property
    def time_s(self) -> float:
        return self.busy_s + self.idle_s

    @property
    def line(self) -> tuple[str, int]:
        return self.site.file, self.site.line

    @property
    def called_as(self) -> str:
        """The operator that the code asked for: `contiguous`, where the work is done by `clone`."""
        return (self.within or (self.op.name,))[0].removeprefix("aten::")


Stake = dict[Entry, float]  # The seconds that a fix would save in each entry.


class Place(TypedDict):
    file: str
    line: int
    module: str
    other_lines: list[int]
    time_s: float


@dataclass
class Ledger:
    entries: list[Entry]
    wall_s: float
    on_gpu: bool
    ceilings: dict[str, float]
    processors: int
    program: Program
    switches: list[str] = field(default_factory=list)
    from_a_file: bool = False
    lacks: frozenset[Knowledge] = frozenset()
    skew: Skew | None = None
    launching_s: float | None = None
    """How long the host takes to launch a GPU's work. Known only if it never has to wait for the GPU."""

    def where(self, test: Callable[[Entry], object]) -> list[Entry]:
        """The entries that pass the test, and still have time that no finding has claimed."""
        return [entry for entry in self.entries if (entry.busy_s or entry.idle_s) and test(entry)]

    def could_matter(self, entries: Iterable[Entry], least: float = NEGLIGIBLE) -> bool:
        """Whether all of their busy time would be enough to claim. If not, a costly search can be spared."""
        return sum(entry.calls * entry.busy_s for entry in entries) >= least * self.wall_s

    def claim(
        self, stake: Stake, busy: bool = True, idle: bool = True, least: float = NEGLIGIBLE
    ) -> Place | None:
        """Take the entries' busy and idle time, and say where most is at stake. None if it is negligible."""
        stake = {entry: entry.calls * max(0, seconds) for entry, seconds in stake.items()}
        time_s = sum(stake.values())
        if time_s < least * self.wall_s:
            return None
        by_site = ranked((entry.site, seconds) for entry, seconds in stake.items())
        lines = ranked(((site.file, site.line), seconds) for site, seconds in by_site if site.line)
        file, line = lines[0][0] if lines else ("", 0)
        other_lines = []
        for (other_file, other_line), seconds in lines[1 : MAX_OTHER_LINES + 1]:
            if other_file == file and seconds > NEGLIGIBLE * time_s:
                other_lines.append(other_line)
        module = self._main_module(
            {site: seconds for site, seconds in by_site if (site.file, site.line) == (file, line)}
        )
        for entry in stake:
            if busy:
                entry.busy_s = 0
            if idle:
                entry.idle_s = 0
        return Place(file=file, line=line, module=module, other_lines=other_lines, time_s=time_s)

    def _main_module(self, stake: dict[Site, float]) -> str:
        """The deepest module that holds most of the stake, together with its twins in the other layers."""
        by_module: dict[str, float] = defaultdict(float)
        for module, seconds in ranked((site.module, seconds) for site, seconds in stake.items()):
            for name in self.program.lineage(module):
                by_module[name] += seconds
        by_pattern = dict(ranked((_twins(name), seconds) for name, seconds in by_module.items()))
        enough_s = MOST_OF_A_STAKE * sum(stake.values())
        candidates = [name for name in by_module if by_pattern[_twins(name)] >= enough_s]
        if not candidates:
            return ""
        main = max(candidates, key=lambda name: (len(self.program.lineage(name)), by_module[name]))
        # Which of some equal layers took longest is chance. Naming the first gives the same report each time.
        for name in self.program.modules:
            if by_module.get(name, 0) >= AS_MUCH * by_module[main] and _twins(name) == _twins(main):
                return name
        return main


def calls_in(entries: Iterable[Entry]) -> int:
    return sum(entry.calls for entry in entries)


def total_of(stake: Stake) -> float:
    return sum(entry.calls * seconds for entry, seconds in stake.items())


def ranked(amounts: Iterable[tuple[Key, float]]) -> list[tuple[Key, float]]:
    """The total for each key, the largest first."""
    totals: dict[Key, float] = defaultdict(float)
    for key, amount in amounts:
        totals[key] += amount
    return sorted(totals.items(), key=lambda item: -item[1])


def grouped(entries: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    groups: dict[Key, list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return groups


def heaviest(stake: Stake, place: Place) -> Entry:
    """The entry that best stands for a finding: the one with most at stake on its line."""
    at_the_line = [entry for entry in stake if entry.line == (place["file"], place["line"])]
    return max(at_the_line or stake, key=lambda entry: entry.calls * stake[entry])


def _twins(module: str) -> str:
    return re.sub(r"\d+", "*", module)
