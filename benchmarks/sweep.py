"""From pressing Run to the fused points of the `intensity` sweep, beside a plain script that does the same.

python -m benchmarks.sweep
"""

import statistics
import subprocess
import sys
import time
from typing import Any

from benchmarks import running

TIMES = 5
POWER = {"cuda": 24, "cpu": 16}
"""At this size a CPU's kernels are about as quick as a GPU's, so what is left is our own overhead."""
PLAIN = """
import sys, torch
from torch.utils.benchmark import Timer
x = torch.rand(2 ** int(sys.argv[2]), device=sys.argv[1])
for repeats in [2**power for power in range(10)]:
    def chain(x):
        for _ in range(repeats):
            x = x * 1.001
        return x
    torch.compiler.reset()
    fused = torch.compile(chain, fullgraph=True, dynamic=False)
    fused(x)
    if x.is_cuda:
        from triton.testing import do_bench
        do_bench(lambda: fused(x), return_mode="median")
    else:  # For as long as do_bench would take.
        timer = Timer("fused(x)", globals=globals(), num_threads=torch.get_num_threads())
        timer.blocked_autorange(min_run_time=0.125)
"""


def through_the_site(learner: Any, kind: str) -> tuple[float, float]:
    start = time.perf_counter()
    messages = learner.stream(learner.run_chain(n=f"2^{POWER[kind]}"))
    times = [time.perf_counter() - start for each in messages if each.get("variant") == "fused"]
    assert len(times) == 10
    return times[0], times[-1]


def plainly(kind: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", PLAIN, kind, str(POWER[kind])], check=True)
    return time.perf_counter() - start


def main() -> None:
    with running.site() as site:
        from webapp.runs.models import Worker

        device, learner = Worker.alive().get().device, site.owner
        learner.predict_chain()
        through_the_site(learner, device.kind)  # Both start with a warm compile cache.
        plainly(device.kind)
        first, last = map(
            statistics.median,
            zip(*(through_the_site(learner, device.kind) for _ in range(TIMES)), strict=True),
        )
        plain = min(plainly(device.kind) for _ in range(2))
    print(
        f"{device.label}: the first point after {first:.2f} s, the tenth after {last:.2f} s. "
        f"The plain script takes {plain:.1f} s, which is {plain / last:.1f} times as long."
    )


if __name__ == "__main__":
    main()
