"""Bad code ends in a clear message, and the next job runs normally. Each probe also ends by itself."""

import pytest

from tests.jobs import execute, with_other_limits

pytestmark = pytest.mark.slow
TIGHT = {"code_memory_mib": 1500, "code_processes": 4, "code_disk_mib": 8, "code_output_kib": 32}
GREEDY = {
    "memory": ("x = b'x' * 2**31; time.sleep(1)", "memory limit of 1.46 GiB"),
    "memory in a child": (
        "subprocess.run([sys.executable, '-c', 'x = b\"x\" * 2**31; import time; time.sleep(1)'])",
        "memory limit",
    ),
    "processes": (
        "[subprocess.Popen(['sleep', '2']) for _ in range(8)]; time.sleep(1)",
        "more than 4 processes",
    ),
    "detached processes": (
        "[os.system('sleep 2 &') for _ in range(8)]; time.sleep(1)",
        "more than 4 processes",
    ),
    "one large file": ("open('f', 'wb').write(bytes(2**24))", "disk limit of 8 MiB"),
    "many files": (
        "[open(str(n), 'wb').write(bytes(2**20)) for n in range(16)]; time.sleep(1)",
        "disk limit",
    ),
    "deleted files": (
        "files = [tempfile.TemporaryFile() for _ in range(4)]; "
        "[f.write(bytes(2**22)) for f in files]; time.sleep(1)",
        "disk limit",
    ),
    "output": ("[print('x' * 99) for _ in range(1000)]; time.sleep(1)", "printing more than 32 KiB"),
}


@pytest.fixture(scope="module")
def tight(supervisor):
    return with_other_limits(supervisor, **TIGHT)


@pytest.mark.parametrize("name", GREEDY)
def test_a_limit_holds_for_the_whole_tree(name, tight, supervisor):
    statement, said = GREEDY[name]
    source = f"import os, subprocess, sys, tempfile, time\n{statement}"
    stopped = execute(tight, source)
    assert stopped.at_limit and said in stopped.message
    assert execute(tight, "").state == "done"
    assert execute(supervisor, source).state == "done"  # Under the default limits, the same code is fine.


@pytest.mark.parametrize(
    "source",
    [
        "import signal, time\nsignal.signal(15, signal.SIG_IGN)\n"
        "end = time.time() + 60\nwhile time.time() < end: pass",
        "import time, torch\n"
        "torch._dynamo.optimize(lambda graph, inputs: time.sleep(60))(torch.cos)(torch.ones(1))",
    ],
    ids=["loop", "compile"],
)
def test_the_time_limit(source, tight, monkeypatch):
    assert tight.sandbox.state == "holds"
    monkeypatch.setattr(tight.settings, "code_time_limit_s", 2)
    stopped = execute(tight, source)
    assert stopped.at_limit and "time limit of 2 s" in stopped.message


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("x = (", "Line 1: '(' was never closed"),
        ("import sys\nsys.exit(0)", "sys.exit()"),
        ("import os\nos._exit(0)", "exited with code 0 before it finished"),
        ("import ctypes\nctypes.string_at(0)", "Segmentation fault"),
        ("import torch\ntorch.empty(2**46)", "ran out of memory"),
        ("def f():\n    return 1 / 0\nf()", "line 2, in f: return 1 / 0"),
        ("def f(): f()\nf()", "RecursionError"),
        ("import nonesuch", "No module named 'nonesuch'"),
        ("input()", "EOFError"),
    ],
)
def test_a_fault_is_named(source, said, supervisor):
    failed = execute(supervisor, source)
    assert failed.state == "failed" and said in failed.message and "/tmp" not in failed.message
    assert execute(supervisor, "").state == "done"
