"""What the counter writes down: each operator, and where in the code it came from."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal, NamedTuple

Shapes = tuple[tuple[int, ...], ...]
Phase = Literal["data", "forward", "backward", "optimizer", "other"]
GRAPH_REPLAY = "CUDA graph"  # The name of the Op that stands for a replay.
EMPTY_CACHE = "torch.cuda.empty_cache()"
PRINTING = "printing a tensor"
SAMPLED_PYTHON = "Python"  # A stretch without operators, whose line a sample of the stack showed.
STARTING_WORKERS = "starting workers"  # What a site has `called` if a DataLoader mostly waited for that.
# The kernels that exchange data between GPUs: those of NVIDIA's library, of AMD's, and of vLLM.
COLLECTIVE_KERNELS = re.compile(r"[nr]ccl|cross_device_reduce", re.I)
GLOO = "gloo:"  # How the name of a collective between CPUs begins.
# In a skimmed call, a step that takes the host this long is traced by itself, and stands for no other.
SLOW_STEP_S = 1e-3
TRACE_ALL = "TRACE_ALL"  # A workload that sets this variable to True is neither skimmed nor sampled.
OTHER_WORK = "other work"  # The name of a step that is no ordinary operator, such as a handwritten kernel.
# The operators whose values the counter looks at, for `Op.zeros` and for `Op.changes_nothing`.
PRODUCTS = ("mm", "addmm", "bmm", "baddbmm", "mv", "addmv")
GATHERS = ("index", "index_select", "gather")
WORK_FIGURES = ("matmul_flops", "other_flops", "instructions", "read_bytes", "write_bytes")  # Of an Op.


class Site(NamedTuple):
    """Where some work came from. `file` and `line` are in the user's own code."""

    file: str = ""
    line: int = 0
    module: str = ""
    phase: Phase = "other"
    called: str = ""
    """The library's Python function that the line called, if it called one."""
    library_line: str = ""
    """The innermost line of a library other than PyTorch, such as `activations.py:66`."""
    compiled: Literal["", "graph", "eager"] = ""
    """Under torch.compile: whether in a compiled graph, or left to run eagerly."""
    loader_file: str = ""
    loader_line: int = 0
    """Inside a DataLoader: the line that asked it for a batch."""


NOWHERE = Site()


class Access(NamedTuple):
    """An operator's use of one tensor. Following the storages shows which operator fed which."""

    storage: int  # Its address.
    bytes: int
    storage_bytes: int


class Zeros(NamedTuple):
    """What a sample of rows showed of a matmul's factor. The columns of a right factor count as its rows."""

    factor: int  # 0 for the left one, and 1 for the right.
    share: float
    empty_rows_share: float
    most_nonzeros: int  # In one row.


@dataclass(slots=True)
class Op:
    """One call of an operator, or one launch of a generated kernel."""

    name: str
    family: str
    """matmul, normalisation, pointwise, reduction, movement, transfer, fused or other."""
    matmul_flops: float = 0
    other_flops: float = 0
    instructions: float = 0
    """An estimate of the vector instructions behind `other_flops`: a cosine is one FLOP, but many steps."""
    read_bytes: int = 0
    write_bytes: int = 0
    dtype: str = "float32"
    on_gpu: bool = False
    backward: bool = False
    shapes: Shapes = ()
    uncounted: str = ""
    """Why the FLOPs are unknown, if they are."""
    handwritten: bool = False
    """A Triton or CUDA C++ kernel, launched directly."""
    registers: int | None = None
    spills: int | None = None
    counted_eagerly: bool = False
    """A CUDA graph's replay, whose figures are the complete count of the code that it captured."""
    dtypes: tuple[str, ...] = ()
    strides: Shapes = ()
    """Those of the tensors in `shapes`."""
    out_shape: tuple[int, ...] = ()
    dim: int | None = None
    """The dimension that it works along, counted from 0, if it takes one."""
    takes_parameter: bool = False
    reads: tuple[Access, ...] = ()
    writes: tuple[Access, ...] = ()
    recipe: int = 0
    """Operators of one recipe make the same result from the same storages. 0 if unknown, or if random."""
    zeros: Zeros | None = None
    """Noted for a large matmul, if a factor is mostly zeros."""
    changes_nothing: bool | None = None
    """Noted for a large gather: whether its result was equal to its input."""
    site: Site = NOWHERE
    held_bytes: int = 0
    """The memory of the tensors that the call had made, and still held, when this operator ended."""
    is_kept: bool = False
    """Whether what it wrote was still held when the call had returned. Noted only for matmuls."""
    padding_share: float = 0
    """The share of an embedding's token ids that are padding, or of a loss's labels that it ignores."""
    calls: int = 1
    """In a skimmed count, it stands for this many calls: its own, and some just like it that are not listed.
    All of its other figures are those of one call."""
    kind: int = 0
    """In a skimmed count, the operators that stand for the same repeats share this number."""
    parameters: int = 0
    """How many of `reads` are of parameters, or of views of them."""

    def stand_for(self, calls: int, like: "Op") -> None:
        """Take on further calls. They may differ a little in size, so its figures become the mean of all."""
        self.calls += calls
        for figure in WORK_FIGURES:
            own = getattr(self, figure)
            change = (getattr(like, figure) - own) * calls / self.calls
            setattr(self, figure, own + (round(change) if figure.endswith("bytes") else change))

    @property
    def plain_name(self) -> str:
        """`aten::add_` and `aten::add` are both `add`."""
        return plain_name_of(self.name)

    @property
    def flops(self) -> float:
        return self.matmul_flops + self.other_flops

    @property
    def bytes(self) -> int:
        return self.read_bytes + self.write_bytes

    @property
    def device_kind(self) -> str:
        return "cuda" if self.on_gpu else "cpu"


@lru_cache(maxsize=2**12)
def plain_name_of(name: str) -> str:
    return name.removeprefix("aten::").removesuffix("_")


class Step(NamedTuple):
    """One operator of a skimmed call."""

    name: str
    backward: bool
    is_listed: bool


class SampledTurns(NamedTuple):
    """A loop over a module, of which only some turns were counted. Each list has an item for each turn."""

    module: str
    weights: list[int]
    """How many turns it stands for, itself included. 0 if another stands for it."""
    operators: list[int]


@dataclass
class Count:
    ops: list[Op] = field(default_factory=list)
    code: dict[str, str] = field(default_factory=dict)
    """The source of each generated kernel that ran."""
    least_bytes: int = 0
    """The traffic that no fusion could remove: each input read once, and each result written once."""
    switches: list[str] = field(default_factory=list)
    """The debugging modes that were on, by their names in `findings.debug_mode`."""
    input_bytes: int | None = None
    """The size of the tensors that the call read, and had not made."""
    steps: list[Step] = field(default_factory=list)
    """Given if the call was skimmed: its operators in order, of which `ops` lists only some."""
    turns: SampledTurns | None = None
    """Given if a loop was sampled. Of its turns, `ops` then has only the samples."""

    @property
    def matmul_flops(self) -> int:
        return round(sum(op.calls * op.matmul_flops for op in self.ops))

    @property
    def flops(self) -> int:
        return round(sum(op.calls * op.flops for op in self.ops))

    @property
    def bytes(self) -> int:
        return sum(op.calls * op.bytes for op in self.ops)

    @property
    def uncounted(self) -> list[str]:
        return list(dict.fromkeys(f"{op.name}: {op.uncounted}" for op in self.ops if op.uncounted))

    def fill_from_formulas(self, flops: float | None, bytes_moved: float | None) -> None:
        """Where a lab gives the totals, the operators without a formula account for the difference."""
        unknown = [op for op in self.ops if op.uncounted]
        extra_flops = max((flops or 0) - self.flops, 0)
        extra_bytes = max((bytes_moved or 0) - self.bytes, 0)
        for op in unknown:
            if op.family == "matmul":  # A handwritten kernel that uses the tensor cores.
                op.matmul_flops += extra_flops / len(unknown)
            else:
                op.other_flops += extra_flops / len(unknown)
                op.instructions += extra_flops / len(unknown) / 2
            op.read_bytes += round(extra_bytes / len(unknown))
            if flops is not None:
                op.uncounted = ""
