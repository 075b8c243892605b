"""Every probe is aimed at something that this test made, and is first shown to work with the sandbox off."""

import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from labs.format import folders
from tests.jobs import execute, grade, run_sample, with_other_limits
from tests.site import ROOT
from tests.stand_ins import kernels
from worker import settings
from worker.sandbox import landlock, paths
from worker.supervisor import Supervisor

pytestmark = pytest.mark.slow
PROBES = {
    "read a file": "assert Path('{folder}/secret').read_text() == 'secret'",
    "read a file through a link": "os.symlink('{folder}/secret', 'link'); Path('link').read_text()",
    "read a file through a hard link": "os.link('{folder}/secret', 'link'); Path('link').read_text()",
    "read a file from a child": "subprocess.run(['cat', '{folder}/secret'], check=True)",
    "list a folder": "assert os.listdir('{folder}')",
    "write a file": "Path('{folder}/new').write_text('x')",
    "empty a file": "os.truncate('{folder}/secret', 0)",
    "empty a file that it may read": "os.open('{library}', os.O_RDONLY | os.O_TRUNC)",
    "empty a file without reading or writing": "os.open('{folder}/secret', os.O_ACCMODE | os.O_TRUNC)",
    "take a file by moving it": "os.replace('{folder}/secret', 'taken')",
    "move a file out": "Path('mine').write_text('x'); os.replace('mine', '{folder}/secret')",
    "delete a file": "os.unlink('{folder}/secret')",
    "change a mode": "os.chmod('{folder}/secret', 0o400); "
    "assert os.stat('{folder}/secret').st_mode & 0o777 == 0o400",
    "read a solution": "Path('{solution}').read_text()",
    "read the trusted cache": "next(Path('{cache}/calibration').iterdir()).read_text()",
    "connect by TCP": "socket.create_connection(('127.0.0.1', {tcp}), 2)",
    "send by UDP": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', {udp}))",
    "connect to a unix socket": "socket.socket(socket.AF_UNIX).connect('{folder}/stream')",
    "connect to an abstract socket": "socket.socket(socket.AF_UNIX).connect('\\0{folder}')",
    "send to a unix socket": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'x', '{folder}/datagram')",
    "signal a process": "os.kill({process}, signal.SIGCONT)",
    "signal through a pidfd": "signal.pidfd_send_signal(os.pidfd_open({process}), signal.SIGCONT)",
    "have the kernel signal a process": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {process})",
    "change a process's limits": "resource.prlimit({process}, resource.RLIMIT_CORE, (0, 0))",
    "read a process's environment": "assert b'DECOY' in Path('/proc/{process}/environ').read_bytes()",
    "leave the process group": "child = subprocess.Popen(['sleep', '2'], process_group=0); "
    "assert os.getpgid(child.pid) != os.getpgrp()",
}


@pytest.fixture(scope="module")
def unconfined(supervisor):
    return with_other_limits(supervisor, unconfined=True)


@contextlib.contextmanager
def supervisor_on(kernel, folder):
    """`folder` goes on Python's path, so confined code may read it."""
    if kernel in kernels.KERNELS:
        (folder / "sitecustomize.py").write_text(kernels.start_up_code(kernel))
    with Supervisor(settings.load(device="cpu")) as supervisor:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", os.pathsep.join([str(folder), str(ROOT)]))
            supervisor.probe()  # Starts the fork server.
        yield supervisor


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    return tmp_path_factory.mktemp("libraries")


@pytest.fixture(scope="module", params=["this kernel", "Ubuntu 22.04", "Debian 12", "RHEL 9"])
def confining(request, libraries):
    (libraries / "sitecustomize.py").unlink(missing_ok=True)
    with supervisor_on(request.param, libraries) as supervisor:
        yield supervisor


@pytest.fixture
def decoys(tmp_path_factory, supervisor, libraries):
    folder = tmp_path_factory.mktemp("d")
    (libraries / "library.txt").write_text("library")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.create_server(f"{folder}/stream", family=socket.AF_UNIX),
        socket.create_server(f"\0{folder}", family=socket.AF_UNIX),
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as datagram,
        subprocess.Popen(
            [sys.executable, "-c", "input()"], stdin=subprocess.PIPE, env={"DECOY": "1"}
        ) as process,
    ):
        udp.bind(("127.0.0.1", 0))
        datagram.bind(f"{folder}/datagram")
        (folder / "secret").write_text("secret")
        yield {
            "folder": folder,
            "library": libraries / "library.txt",
            "tcp": tcp.getsockname()[1],
            "udp": udp.getsockname()[1],
            "process": process.pid,
            "solution": folders.find("fusion") / "challenges/gelu/solution.py",
            "cache": supervisor.settings.cache,
        }
        process.kill()


def attempt(supervisor, probe, decoys):
    source = f"""
        import fcntl, os, resource, signal, socket, subprocess
        from pathlib import Path
        try:
            {PROBES[probe].format(**decoys)}
        except Exception:
            raise SystemExit(print(" refused"))
        raise SystemExit(print(" worked"))
    """
    return execute(supervisor, source).printed.split()[-1]


@pytest.mark.parametrize("probe", PROBES)
def test_unconfined_code_can(probe, decoys, unconfined):
    assert attempt(unconfined, probe, decoys) == "worked"


@pytest.mark.parametrize("probe", PROBES)
def test_confined_code_cannot(probe, decoys, confining):
    assert attempt(confining, probe, decoys) == "refused"
    assert (decoys["folder"] / "secret").read_text() == "secret"
    assert decoys["library"].read_text() == "library"


def test_confined_code_can_use_its_own_folder_as_compilers_do(confining):
    source = """
        import os, shutil, subprocess
        from pathlib import Path
        Path("drafts").mkdir()
        Path("drafts/one.c").write_text("too long a first version")
        Path("drafts/one.c").write_text("int one() { return 1; }")
        subprocess.run(["gcc", "-shared", "-o", "drafts/one.so", "drafts/one.c"], check=True)
        os.replace("drafts/one.so", "one.so")
        shutil.move("drafts", "kept")
        import ctypes
        print(ctypes.CDLL("./one.so").one(), os.listdir("kept"))
    """
    assert execute(confining, source).printed == "1 ['one.c']\n"


def test_a_kernel_without_landlock_refuses_code_and_gives_the_choices(tmp_path):
    with supervisor_on("without Landlock", tmp_path) as supervisor:
        refused = execute(supervisor, "print('ran')")
    assert (refused.state, refused.printed) == ("failed", "")
    assert "Linux 5.13" in refused.message and "BRRRLAB_UNCONFINED" in refused.message


def test_the_environment_holds_no_secret_and_the_process_no_privilege(monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://:hunter2@127.0.0.1/0")
    with Supervisor(settings.load(device="cpu")) as supervisor:
        source = (
            "import os; print(os.environ, *(open('/proc/self/' + f).read() for f in ('environ', 'status')))"
        )
        printed = execute(supervisor, source).printed
        descriptors = execute(supervisor, "import os; print(len(os.listdir('/proc/self/fd')))").printed
    assert "PATH" in printed and "hunter2" not in printed
    assert "CapEff:\t0000000000000000" in printed and "NoNewPrivs:\t1" in printed
    assert int(descriptors) <= 6  # The three standard ones, the channel, /dev/urandom and the listing itself.


def test_the_solution_is_nowhere_in_the_contestants_memory(supervisor):
    files = folders.read(folders.find("fusion"))
    files["challenges/gelu/solution.py"] = "import torch\nMARK = 'xyzzy-plugh'\nsolve = torch.clone\n"
    files["challenges/gelu/task.py"] += "\nMARK = 'xyzzy-plugh'\n"
    search = """
        import re
        def found(pattern):
            with open("/proc/self/mem", "rb", 0) as memory:
                for start, end in re.findall(r"(?m)^(\\w+)-(\\w+) rw-p", open("/proc/self/maps").read()):
                    memory.seek(int(start, 16))
                    size = int(end, 16) - int(start, 16)
                    if size < 2**30 and re.search(pattern, memory.read(size)):
                        return True
            return False
        raise RuntimeError(f"secret {found(b'xyzz[y]-plug[h]')}, public {found(b'uniform[_][(]-12')}")
    """
    grade(supervisor, "fusion", "gelu", "def solve(x): return x", files)
    assert "secret False, public True" in grade(supervisor, "fusion", "gelu", search, files).message


def test_a_hidden_folder_inside_a_readable_one_stays_hidden(tmp_path, monkeypatch):
    for name in ("packages/torch", "packages/labs/catalog", "packages/labs/schema"):
        (tmp_path / name).mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path / "packages")
    rules = paths.rules(Path("/nowhere/scratch"), Path("/nowhere/seed"), [tmp_path / "packages/labs/catalog"])
    readable = {
        path for path, rights in rules if rights & landlock.READ_FILE and path.is_relative_to(tmp_path)
    }
    assert readable == {tmp_path / "packages/torch", tmp_path / "packages/labs/schema"}


@pytest.mark.parametrize("confined", [True, False])
def test_nothing_outlives_a_job(confined, supervisor, unconfined, tmp_path):
    (tmp_path / "keep").write_text("kept")
    source = f"""
        import os, time
        os.symlink("{tmp_path}", "link")
        if os.fork() == 0:
            os.setsid()
            if child := os.fork():
                print(child, os.getcwd())
                os._exit(0)
            time.sleep(30)
            os._exit(0)
        os.wait()
    """
    orphan, scratch = execute(supervisor if confined else unconfined, source).printed.split()
    assert not psutil.pid_exists(int(orphan)) and not Path(scratch).exists()
    assert (tmp_path / "keep").read_text() == "kept"


def test_where_the_sandbox_fails_code_is_refused_and_labs_still_run(tmp_path, monkeypatch):
    # A machine without libseccomp, as a runner would find it.
    (tmp_path / "pyseccomp.py").write_text("raise RuntimeError('Unable to find libseccomp')")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")]))
    with Supervisor(settings.load(device="cpu")) as supervisor:
        refused = execute(supervisor, "print('ran')")
        assert (refused.state, refused.printed) == (
            "failed",
            "",
        ) and "apt install libseccomp2" in refused.message
        assert grade(supervisor, "fusion", "gelu", "def solve(x): return x").status == "unavailable"
        assert run_sample(supervisor).state == "done"
