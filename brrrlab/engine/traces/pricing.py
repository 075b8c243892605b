"""Makes an Op of an operator's span, as the counter would have if it had been there."""

import re
from collections import deque
from itertools import count

from brrrlab.engine.profiling.trace import Span
from brrrlab.engine.traces import arguments, formulas
from brrrlab.engine.traces.arguments import ELEMENT_BYTES, Tensor
from brrrlab.engine.traces.formulas import Work, tensors_in
from brrrlab.measurement.operators import Access, Op, plain_name_of

NO_SHAPES = "the trace has no shapes for it"
NO_FORMULA = "its work cannot be worked out from what the trace has"
DESCRIBED_TENSORS = 6
# These make a tensor, and leave the work to one operator inside, whose arguments show that tensor.
FILLED_BY = {
    **dict.fromkeys(["_to_copy", "repeat"], "aten::copy_"),
    **dict.fromkeys(
        "zeros ones full zeros_like ones_like full_like new_zeros new_ones".split(), "aten::fill_"
    ),
}
TF32_KERNELS = re.compile(r"tf32|tensorop_s1688|s1688gemm|nvjet", re.I)
RECENT_RESULTS = 12  # How far back a reader looks for what it read.
BEYOND_ANY_HOST = 2e12  # In bytes a second.
MALFORMED = (LookupError, AttributeError, TypeError, ValueError, ArithmeticError)


def plain_name(span: Span) -> str:
    return plain_name_of(span.name)


def family_of(span: Span) -> str | None:
    if span.name.startswith("triton_"):
        return "matmul" if span.name.startswith("triton_tem") else "fused"
    return formulas.family(plain_name(span)) if span.name.startswith("aten::") else None


class Pricer:
    """Give it the operators in order.

    A trace has no addresses, so it does not say which operator fed which. We guess: an input is the latest
    result of the same size and type. That is good enough to find a chain, and for nothing that needs proof.
    """

    def __init__(self) -> None:
        self._storages = count(1)
        self._recent: deque[tuple[Tensor, int]] = deque(maxlen=RECENT_RESULTS)
        self._last_dtype = "float32"

    def price(self, span: Span, inside: list[Span], launched: list[Span], following: Span | None) -> Op:
        """`inside` are the operators that it called, and `launched` its kernels and copies."""
        op = Op(span.name, family_of(span) or "other", on_gpu=bool(launched))
        try:
            self._fill(op, span, inside, following)
        except MALFORMED:
            op.uncounted = NO_FORMULA if "Input Dims" in span.details else NO_SHAPES

        copies = [each for each in launched if each.category == "gpu_memcpy" and "DtoD" not in each.name]
        if copies and len(copies) == len(launched) and plain_name(span) in ("copy", "_to_copy"):
            op.family, op.uncounted = "transfer", ""
            op.read_bytes, op.write_bytes = sum(each.details.get("bytes", 0) for each in copies), 0
        elif span.name.startswith(("c10d::", "_c10d_functional::", "record_param_comms")):
            op.family, op.uncounted = "transfer", ""
        elif op.matmul_flops and op.dtype == "float32" and any(TF32_KERNELS.search(k.name) for k in launched):
            op.dtype = "tf32"
        elif plain_name(span) == "copy" and not launched and op.bytes > span.duration_s * BEYOND_ANY_HOST:
            # `x[1:] += y` ends by copying the slice onto itself, which PyTorch skips, as its time shows.
            op.read_bytes = op.write_bytes = 0
        return op

    def _fill(self, op: Op, span: Span, inside: list[Span], following: Span | None) -> None:
        # The tensors in a list have no type. They most likely have that of the last result.
        args = arguments.read(span.details, self._last_dtype)
        tensors = [tensor for tensor in tensors_in(args) if tensor.shape][:DESCRIBED_TENSORS]
        op.shapes = tuple(tensor.shape for tensor in tensors)
        op.dtypes = tuple(tensor.dtype for tensor in tensors)
        op.strides = tuple(tensor.strides for tensor in tensors)
        op.dtype = _main_dtype(tensors)
        if span.name.startswith("triton_"):
            op.read_bytes = sum(tensor.bytes for tensor in tensors_in(args))
            op.uncounted = "a generated kernel's FLOPs are unknown; its bytes are those of its arguments"
            return

        work = self._work(span, args, inside, following)
        reads = tensors_in(args) if work.reads is None else work.reads
        op.matmul_flops, op.other_flops, op.instructions = (
            work.matmul_flops,
            work.other_flops,
            work.instructions,
        )
        op.read_bytes = sum(tensor.bytes for tensor in reads)
        op.write_bytes = sum(tensor.bytes for tensor in work.writes)
        op.dim = work.dim
        op.out_shape = work.writes[0].shape if work.writes else ()
        op.dtype = tensors[0].dtype if op.matmul_flops and tensors else _main_dtype(reads + work.writes)
        if plain_name(span) in formulas.RANDOM:
            op.uncounted = "drawing random numbers is not counted as FLOPs"
        self._guess_the_flow(op, reads, work.writes, in_place=span.name.endswith("_"))

    def _work(self, span: Span, args: formulas.Arguments, inside: list[Span], following: Span | None) -> Work:
        name = plain_name(span)
        if name in FILLED_BY:
            filler = next((each for each in inside if each.name in (FILLED_BY[name], "aten::zero_")), span)
            if filler is span:
                raise LookupError(name)
            return formulas.work(plain_name(filler), arguments.read(filler.details, self._last_dtype), True)
        if name == "convolution" and args[3] is None and following:
            for tensor in tensors_in(arguments.read(following.details, self._last_dtype)):
                if len(tensor.shape) == len(args[0].shape) and tensor.shape[:2] == (
                    args[0].shape[0],
                    args[1].shape[0],
                ):
                    return formulas.convolution(args, result=tensor)
        return formulas.work(name, args, in_place=span.name.endswith("_"))

    def _guess_the_flow(self, op: Op, reads: list[Tensor], writes: list[Tensor], in_place: bool) -> None:
        storages: list[int] = []
        for tensor in reads:
            storage = next(self._storages)
            for result, its_storage in reversed(self._recent):
                if (result.elements, result.dtype) == (
                    tensor.elements,
                    tensor.dtype,
                ) and its_storage not in storages:
                    storage = its_storage
                    break
            storages.append(storage)
        op.reads = tuple(
            Access(at, t.bytes, t.bytes) for at, t in zip(storages, reads, strict=True) if t.shape
        )

        accesses = []
        for tensor in writes:
            storage = storages[0] if in_place and reads and tensor is reads[0] else next(self._storages)
            accesses.append(Access(storage, tensor.bytes, tensor.bytes))
            self._recent.append((tensor, storage))
        op.writes = tuple(accesses)
        if writes and "float" in writes[0].dtype:
            self._last_dtype = writes[0].dtype


def _main_dtype(tensors: list[Tensor]) -> str:
    """That of the largest and widest tensor of floats."""
    floats = [tensor for tensor in tensors if "float" in tensor.dtype and tensor.shape] or tensors
    largest = max(floats, key=lambda tensor: (tensor.elements, ELEMENT_BYTES[tensor.dtype]), default=None)
    return largest.dtype if largest else "float32"
