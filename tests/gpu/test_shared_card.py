"""Grading beside another program on the same card, which here is a process of the test's own."""

import contextlib
import subprocess
import sys

import pytest

from labs.format import folders
from labs.protocol import GradeJob
from tests.jobs import grade, outcome
from worker.handlers.grading import takes

LAB = {
    "lab.md": "---\nformat: 1\ntitle: Doubling\n---\n:::{challenge} double\nwithin: 1000\n:::\n",
    "challenges/double/task.py": """
import torch
def checks(device): return [{"n": 3}]
def timed(device): return {"n": 1000}
def inputs(device, n): return (torch.randn(n, device=device),)
def reference(x): return 2 * x
""",
    "challenges/double/starter.py": "",
    "challenges/double/solution.py": "def solve(x): return 2 * x",
}
OTHER_PROGRAM = """
import sys, torch
free_bytes, _ = torch.cuda.mem_get_info()
left_bytes = float(sys.argv[1]) or 0.3 * free_bytes
hoard = torch.empty(int(free_bytes - left_bytes), dtype=torch.uint8, device="cuda")
print("holding", flush=True)
sys.stdin.readline()
print("working", flush=True)
while True:
    hoard.zero_()
"""


@contextlib.contextmanager
def other_program(left_bytes=0):
    """Holds 70% of the free memory, or all but `left_bytes`. After a line on its input, it works as well."""
    command = [sys.executable, "-c", OTHER_PROGRAM, str(left_bytes)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "holding\n"
            yield process
        finally:
            process.kill()


def asking_for(gpu, share):
    """Grades a right answer that first allocates this share of the card's memory."""
    size = int(share * gpu.device.memory_bytes)
    source = f"import torch\ntorch.empty({size}, dtype=torch.uint8, device='cuda')\n"
    source += "torch.cuda.empty_cache()\ndef solve(x): return 2 * x"
    return outcome(gpu, GradeJob(slug="doubling", files=LAB, challenge="double", source=source))


def test_running_out_of_memory_counts_only_with_the_card_to_ourselves(gpu, monkeypatch):
    monkeypatch.setattr(takes, "MOST_TAKES", 2)
    with other_program() as other:
        starved = asking_for(gpu, 0.5)
        assert (starved.state, starved.disturbed, starved.graded) == ("failed", True, None), starved.message
        assert "GPU's memory" in starved.message

        assert not gpu.machine.card_is_busy()
        print(file=other.stdin, flush=True)
        assert other.stdout.readline() == "working\n"
        # The card's figure lags by up to a second, so the first looks may still find it idle.
        deadline_s = gpu.machine.clock_s() + 5
        while not gpu.machine.card_is_busy():
            assert gpu.machine.clock_s() < deadline_s

    assert asking_for(gpu, 0.5).graded.status == "passed"
    assert asking_for(gpu, 2).graded.status == "limit"


@pytest.mark.parametrize(
    ("slug", "challenge"),
    [
        ("memory", "lookup"),
        ("fusion", "gelu"),
        ("kernels", "softmax"),
        ("kernels", "coalesce"),
        ("project", "faster"),
    ],
)
def test_the_largest_challenges_can_be_passed_with_7_gib_free(slug, challenge, gpu):
    solution = (folders.find(slug) / "challenges" / challenge / "solution.py").read_text()
    with other_program(left_bytes=7 * 2**30):
        graded = grade(gpu, slug, challenge, solution)
    assert graded.status == "passed", graded.message


@pytest.mark.parametrize(
    ("slug", "challenge", "file", "status"),
    [
        ("inference", "matvec", "starter.py", "too_slow"),
        # Its caller's stream does not wait for its own, so a result is read before it is written.
        ("fusion", "gelu", "wrong/side_stream.py", "wrong"),
    ],
)
def test_code_that_wastes_memory_is_still_graded_with_7_gib_free(slug, challenge, file, status, gpu):
    source = (folders.find(slug) / "challenges" / challenge / file).read_text()
    with other_program(left_bytes=7 * 2**30):
        graded = grade(gpu, slug, challenge, source)
    assert graded.status == status, graded.message
