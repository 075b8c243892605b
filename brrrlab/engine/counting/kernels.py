"""Watches the launches that bypass PyTorch's dispatcher: generated and handwritten kernels, CUDA graphs."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch
from torch._inductor.codecache import PyCodeCache

from brrrlab.engine.counting import traffic
from brrrlab.engine.counting.origins import Origins
from brrrlab.engine.counting.price_list import flatten
from brrrlab.engine.counting.pricing import DESCRIBED_TENSORS, describe, dtype_name
from brrrlab.engine.cuda_kernel import Kernel
from brrrlab.measurement.operators import GRAPH_REPLAY, Access, Op

DEFINITION = re.compile(r"^(\w+) = async_compile\.(?:triton|cpp_pybinding)\(.*?'''(.*?)^'''", re.M | re.S)
SIGNATURE = re.compile(r"(?:^def \w+|void\s+kernel)\((.*?)\)", re.M | re.S)
TRITON_DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "i8": "int8"}


@dataclass
class Launch:
    """One launch of a kernel that Inductor generated."""

    op: Op
    source: str
    reads: list[tuple[int, int]]
    writes: list[tuple[int, int]]
    """Storage and bytes. Holding the tensors would keep every buffer alive until the count ends."""


@dataclass
class Watched:
    launches: list[Launch] = field(default_factory=list)
    replays: list[Op] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)
    origins: Origins | None = None

    def add(self, op: Op, tensors: list[torch.Tensor]) -> None:
        described = [tensor for tensor in tensors if tensor.dim()][:DESCRIBED_TENSORS]
        op.shapes = tuple(tuple(tensor.shape) for tensor in described)
        op.dtypes = tuple(dtype_name(tensor) for tensor in described)
        if self.origins:
            self.origins.place(op, tensors, made=[], caller=sys._getframe())
        self.ops.append(op)


@contextmanager
def watch(
    ops: list[Op], origins: Origins | None = None, after_handwritten: Callable[[], None] = lambda: None
) -> Iterator[Watched]:
    """While open, appends an Op to `ops` for every such launch."""
    watched = Watched(ops=ops, origins=origins)

    def add_handwritten(kernel: Any, compiled: Any, arguments: Any) -> None:
        tensors: list[torch.Tensor] = []
        flatten(arguments, tensors, signature=[])  # Far quicker than PyTorch's own walk.
        watched.add(_handwritten_op(kernel, compiled, tensors), tensors)
        after_handwritten()

    with ExitStack() as patches, watch_handwritten(add_handwritten):
        for module, name, source in generated():
            spy = _Spy(getattr(module, name), name, source, watched)
            patches.enter_context(patch.object(module, name, spy))
        replay = torch.cuda.CUDAGraph.replay

        def watched_replay(graph: torch.cuda.CUDAGraph) -> None:
            op = Op(GRAPH_REPLAY, "other", on_gpu=True, uncounted="a replay hides the operators inside it")
            watched.add(op, [])
            watched.replays.append(op)
            replay(graph)

        patches.enter_context(patch.object(torch.cuda.CUDAGraph, "replay", watched_replay))
        yield watched


@contextmanager
def watch_handwritten(after_launch: Callable[[Any, Any, Any], None]) -> Iterator[None]:
    """`after_launch` gets each Triton or CUDA C++ kernel, what its launch returned, and its arguments."""

    def watching(launch: Callable[..., Any]) -> Callable[..., Any]:
        def watched_launch(kernel: Any, *args: Any, **kwargs: Any) -> Any:
            compiled = launch(kernel, *args, **kwargs)
            after_launch(kernel, compiled, (*args, *kwargs.values()))
            return compiled

        return watched_launch

    with ExitStack() as patches:
        if triton := sys.modules.get("triton.runtime.jit"):
            patches.enter_context(patch.object(triton.JITFunction, "run", watching(triton.JITFunction.run)))
        patches.enter_context(patch.object(Kernel, "__call__", watching(Kernel.__call__)))
        yield


def generated() -> Iterator[tuple[ModuleType, str, str]]:
    """Every kernel that Inductor has loaded: the module that calls it, its name there, and its source."""
    for module in set(PyCodeCache.modules):
        for name, source in _definitions(module.__file__):
            yield module, name, source


@cache
def _definitions(file: str) -> list[tuple[str, str]]:
    return DEFINITION.findall(Path(file).read_text())


@dataclass
class _Spy:
    """Stands in for a generated kernel. C++ kernels are called, and Triton kernels are `run`."""

    kernel: Any
    name: str
    source: str
    watched: Watched

    def __call__(self, *args: Any) -> Any:
        self._record(args)
        return self.kernel(*args)

    def run(self, *args: Any, **kwargs: Any) -> Any:
        op = self._record(args)
        result = self.kernel.run(*args, **kwargs)
        for launcher in getattr(self.kernel, "launchers", [])[:1]:
            op.registers, op.spills = launcher.n_regs, launcher.n_spills
        return result

    def _loads(self, role: str) -> bool:
        """An in_out_ptr may be only a reused buffer that the kernel writes."""
        if name := re.search(r"in_out_ptr\d+", role):
            return bool(re.search(rf"loadu?\({name[0]}\b|= {name[0]}\[", self.source))
        return "out_" not in role

    def _record(self, args: tuple[Any, ...]) -> Op:
        # Inductor names each pointer for its role: in_ptr0, out_ptr0, in_out_ptr0.
        signature = SIGNATURE.search(self.source)
        roles = signature[1].split(",") if signature else []
        pointers = [
            (role, arg) for role, arg in zip(roles, args, strict=False) if isinstance(arg, torch.Tensor)
        ]
        reads = traffic.distinct(arg for role, arg in pointers if self._loads(role))
        writes = traffic.distinct(arg for role, arg in pointers if "out_" in role)
        op = describe(self.name, "fused", [arg for _, arg in pointers])
        op.reads, op.writes = _accesses(reads), _accesses(writes)
        self.watched.add(op, [arg for _, arg in pointers])
        self.watched.launches.append(Launch(op, self.source, _by_storage(reads), _by_storage(writes)))
        return op


def _by_storage(touched: traffic.Touched) -> list[tuple[int, int]]:
    return [(traffic.storage_of(tensor), size) for tensor, size in touched]


def _accesses(touched: traffic.Touched) -> tuple[Access, ...]:
    accesses = []
    for tensor, size in touched:
        accesses.append(Access(traffic.storage_of(tensor), size, traffic.storage_bytes(tensor)))
    return tuple(accesses)


def _handwritten_op(kernel: Any, compiled: Any, tensors: list[torch.Tensor]) -> Op:
    op = describe(kernel.name if isinstance(kernel, Kernel) else kernel.fn.__name__, "other", tensors)
    op.read_bytes = sum(size for _, size in traffic.distinct(tensors))
    op.uncounted = "a handwritten kernel's FLOPs are unknown; its bytes are those of its arguments"
    op.handwritten = True
    op.registers, op.spills = getattr(compiled, "n_regs", None), getattr(compiled, "n_spills", None)
    _note_tensor_cores(op, compiled)
    return op


def _note_tensor_cores(op: Op, compiled: Any) -> None:
    """A Triton kernel with `tl.dot` is up against a matmul's ceiling, not that of plain multiply-adds."""
    dot = _first_dot(getattr(compiled, "asm", {}).get("ttir", ""))
    if dot:
        op.family = "matmul"
        op.dtype = "tf32" if dot[1] == "f32" and "tf32" in dot[0] else TRITON_DTYPES.get(dot[1], op.dtype)


@lru_cache(maxsize=64)
def _first_dot(intermediate: str) -> re.Match[str] | None:
    return re.search(r"tt\.dot .*?: tensor<(?:\d+x)+(\w+)>", intermediate)
