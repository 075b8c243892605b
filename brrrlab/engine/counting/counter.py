"""Runs a call under the counters.

Compiled code is counted twice. Its own run shows which kernels there are and what they touch. A second,
eager run shows the arithmetic that went into them, which a generated kernel does not reveal.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from brrrlab.engine.counting import compiled_sites, kernels, origins
from brrrlab.engine.counting.operators import OperatorCounter
from brrrlab.engine.counting.skimming import Skimmer
from brrrlab.engine.counting.turn_sampling import TurnSampler, around_modules
from brrrlab.engine.seeding import seed_generators
from brrrlab.engine.sites import Locator
from brrrlab.measurement.operators import GRAPH_REPLAY, Count, Op

TRIES_AT_SAMPLING = 2  # An interruption can make a steady loop look uneven, but seldom twice.
Shares = list[tuple[Op, int]]  # Kernels, each with its weight.
# The names of generated kernels that multiply matrices.
MULTIPLIES = re.compile(r"_(tem|a?d*b?mm|baddbmm|mv|addmv|dot|matmul|linear|convolution)_|attention")


def kernels_launched(call: Callable[[], object]) -> int:
    with OperatorCounter() as counter, kernels.watch(counter.ops):
        call()
    return len(counter.ops)


def count(call: Callable[[], object], locator: Locator | None = None) -> Count:
    """Count a call that has already been run once. Compiled functions stay compiled.

    A call that replays a CUDA graph may offer what it captured as its attribute `eagerly`. With a
    `locator`, each operator gets its site.
    """
    return count_once_or_twice(call, locator, run_eagerly=getattr(call, "eagerly", call))


def count_or_skim(
    call: Callable[[], object], locator: Locator, most_in_full: int, may_sample: bool = False
) -> Count:
    """As `count`. But an eager call that repeats itself, with more operators than this, is skimmed.

    With `may_sample`, one that is mostly a loop over a module has that loop's turns sampled, whatever its
    length. Leave it off once Dynamo is in use, which would try to compile what we put around each module.
    """
    run_eagerly = getattr(call, "eagerly", call)
    for _ in range(TRIES_AT_SAMPLING if may_sample else 0):
        sampler = TurnSampler(locator, most_in_full)
        seed_generators()
        with around_modules(sampler.call_module):
            result = count_once_or_twice(call, locator, run_eagerly, sampler)
        if not sampler.has_left_out_turns:
            return _abridge(result, sampler, call, locator)
        if sampler.is_steady() and not _hides_arithmetic(result):
            result.turns, result.input_bytes = sampler.share_out(), None
            return result

    skimmer = Skimmer(locator, most_in_full)
    seed_generators()
    return _abridge(count_once_or_twice(call, locator, run_eagerly, skimmer), skimmer, call, locator)


def _abridge(result: Count, skimmer: Skimmer, call: Callable[[], object], locator: Locator) -> Count:
    if not skimmer.has_skipped:
        return result
    if _hides_arithmetic(result):
        return count(call, locator)
    result.ops, result.steps = skimmer.abridged(), skimmer.steps
    result.input_bytes = None  # Nobody noted which tensors the skipped operators read.
    return result


def _hides_arithmetic(result: Count) -> bool:
    """That of compiled kernels and CUDA graphs is found by comparing two complete lists."""
    return any(op.family == "fused" or op.name == GRAPH_REPLAY for op in result.ops)


@contextmanager
def counting(counter: OperatorCounter) -> Iterator[Count]:
    """Count a block that cannot be run again. The arithmetic inside compiled kernels then stays unknown."""
    result = Count(counter.ops)
    with counter, kernels.watch(counter.ops, counter.origins) as watched:
        yield result
    _complete(result, counter, watched, output=None)
    _leave_uncounted(watched, "a compiled kernel's FLOPs are unknown, because each step runs only once")


def count_once_or_twice(
    call: Callable[[], object],
    locator: Locator | None,
    run_eagerly: Callable[[], object] | None,
    counter: OperatorCounter | None = None,
) -> Count:
    """`run_eagerly` is called only if there are compiled kernels."""
    actual = counter or OperatorCounter(locator)
    with actual, kernels.watch(actual.ops, actual.origins, actual.after_other_work) as watched:
        output = origins.run(call)
    result = Count(actual.ops)
    _complete(result, actual, watched, output)
    del output
    if not (watched.launches or watched.replays):
        return result
    if run_eagerly is None:
        _leave_uncounted(watched, "a compiled kernel's FLOPs are unknown, without a call to spare for them")
        return result

    eager = OperatorCounter(locator)
    eager.looks_inside_flex = False  # Compiled, it skips masked blocks, so the eager FLOPs would be too many.
    try:
        with torch.compiler.set_stance("force_eager"), eager:
            result.least_bytes = eager.least_bytes(origins.run(run_eagerly))
        result.input_bytes = sum(eager.input_bytes.values())
    except Exception:
        eager = OperatorCounter()  # Half a count would be worse than none.
        for launch in watched.launches:
            launch.op.uncounted = "its FLOPs are unknown, because the code does not also run eagerly"

    # What eager code read, and the real run's own operators did not, was read by the generated kernels.
    fused_reads = eager.read_bytes - actual.read_bytes
    for launch in watched.launches:
        launch.op.read_bytes = _touched_bytes(launch.reads, fused_reads)
        launch.op.write_bytes = _touched_bytes(launch.writes, eager.write_bytes)
    if locator:
        compiled_sites.borrow(result.ops, eager.ops)
    _fuse_multiply_adds(eager.ops, seen=result.ops)
    _share_arithmetic(result, Count(eager.ops), watched)
    return result


def _complete(result: Count, counter: OperatorCounter, watched: kernels.Watched, output: object) -> None:
    """Call this while the call's `output` is still held."""
    if counter.origins:
        counter.origins.note_what_is_kept()
    result.least_bytes = counter.least_bytes(output)
    result.code = {launch.op.name: _readable(launch.source) for launch in watched.launches}
    result.switches = sorted(counter.switches)
    if not (watched.launches or watched.replays):  # Those read tensors that the counter does not see.
        result.input_bytes = sum(counter.input_bytes.values())


def _leave_uncounted(watched: kernels.Watched, reason: str) -> None:
    for launch in watched.launches:
        launch.op.read_bytes = sum(size for _, size in launch.reads)
        launch.op.write_bytes = sum(size for _, size in launch.writes)
        launch.op.uncounted = reason


def _touched_bytes(tensors: list[tuple[int, int]], eager_bytes: Counter[int]) -> int:
    """A kernel is handed a whole table, and may touch a few rows: never more than eager code did."""
    total = 0
    for storage, size in tensors:
        if eager_bytes[storage]:
            total += min(size, eager_bytes[storage])
        else:  # A buffer of the compiler's own, which eager code never had.
            total += size
    return total


def _fuse_multiply_adds(eager_ops: list[Op], seen: list[Op]) -> None:
    """Within one kernel, a product that is then added to something takes one instruction and not two."""
    if not any(op.family == "fused" for op in seen):  # A CUDA graph of eager code fuses nothing.
        return
    products: dict[int, Op] = {}  # By the storage that holds them.
    for op in eager_ops:
        if op.plain_name in ("add", "sub", "rsub", "sum", "mean"):
            for access in op.reads:
                if product := products.pop(access.storage, None):
                    product.instructions = 0
                    break
        for access in op.writes:
            if op.plain_name == "mul":
                products[access.storage] = op
            else:
                products.pop(access.storage, None)


def _share_arithmetic(actual: Count, eager: Count, watched: kernels.Watched) -> None:
    """Spread the eager run's FLOPs, less those seen directly, over the kernels that hide them."""
    shares: Shares = []
    for launch in watched.launches:
        # Inductor writes one `tmpN = ...` for each step, so steps times size is a kernel's rough work.
        steps = 1 + len(re.findall(r"tmp\d+ = ", launch.source))
        shares.append((launch.op, steps * max(launch.op.bytes, 1)))
    matmul_shares = [(op, weight) for op, weight in shares if MULTIPLIES.search(op.name)]
    if _count_replays_as_eager(actual, eager, watched.replays):
        shares = matmul_shares = [(op, 1) for op in watched.replays]

    _spread("matmul_flops", actual, eager, matmul_shares)
    _spread("other_flops", actual, eager, shares)
    _spread("instructions", actual, eager, shares)

    seen = {op.name for op in actual.ops}
    unknown = sorted({op.name for op in eager.ops if op.uncounted and op.name not in seen})
    if unknown and shares:
        first, _ = shares[0]  # Which kernel took them in is not known, and saying so once is enough.
        if not first.uncounted:
            first.uncounted = f"the generated kernels include {', '.join(unknown)}, with no FLOP formula"


def _count_replays_as_eager(actual: Count, eager: Count, replays: list[Op]) -> bool:
    """Give CUDA graphs the bytes of the eager code that nothing else explains. False if there are none."""
    eager_names = {op.name for op in eager.ops}
    hidden_bytes = eager.bytes
    for op in actual.ops:
        # A replay comes with copies of its inputs, which the eager code does not make. Those stay out.
        if op.name in eager_names or op.family == "fused":
            hidden_bytes -= op.bytes
    if not replays or hidden_bytes <= 0:
        return False
    for op in replays:
        op.read_bytes = hidden_bytes // len(replays)
        op.dtype = max(eager.ops, key=lambda inner: inner.flops).dtype
        op.uncounted = "counted as the eager code, so its bytes leave out what fusion saves"
        op.counted_eagerly = not eager.uncounted
    return True


def _spread(figure: str, actual: Count, eager: Count, shares: Shares) -> None:
    eager_total = sum(getattr(op, figure) for op in eager.ops)
    seen_total = sum(getattr(op, figure) for op in actual.ops)
    hidden = max(eager_total - seen_total, 0)
    total_weight = sum(weight for _, weight in shares)
    for op, weight in shares:
        setattr(op, figure, hidden * weight / total_weight)


def _readable(source: str) -> str:
    """A kernel without the imports and tuning hints before it."""
    start = re.search(r'^(@triton\.jit|extern "C")', source, re.M)
    return source[start.start() if start else 0 :].strip()
