"""What a supervisor tells a watchdog and a runner, and what the watchdog tells it back."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from brrrlab.core.data import Data
from brrrlab.measurement.results import Device
from labs.protocol import ExperimentJob, WorkloadJob
from worker.ipc.grading import Sizes
from worker.ipc.timed import Timed
from worker.sandbox.self_test import Decoys

PAUSE, RESUME, RENEW = b"p", b"r", b"n"
"""RENEW resumes with the whole time limit ahead."""
PAUSED = b"P"
"""The watchdog's answer to PAUSE, once it has stopped the runner."""


class Limits(Data):
    """For a runner together with every process that it starts."""

    wall_s: float
    memory_bytes: int
    processes: int
    disk_bytes: int
    output_bytes: int
    look_every_s: float = 0.05
    """A look takes some milliseconds of a core that a CPU's measurement may be using."""


class Watch(Data):
    limits: Limits
    scratch: Path


class Sandbox(Data):
    confine: bool
    """False where the host has chosen to run submitted code unconfined. It still gets private caches."""
    seed: Path
    hidden: list[Path]


class Setting(Data):
    """The runner's first message. It confines itself, if it must, before it reads the second: its task."""

    device: Device | None
    """None until a probe has described it."""
    wanted_device: str
    cache: Path
    counters: bool
    sandbox: Sandbox | None


class SeedTask(Data):
    kind: Literal["seed"] = "seed"
    folder: Path


class CompileTask(Data):
    """Build every point of an experiment, which fills the compile cache, and time none."""

    kind: Literal["compile"] = "compile"
    job: ExperimentJob


class CompilerTask(Data):
    """Stay, and precompile the case of one Request after another, beside other such runners."""

    kind: Literal["compiler"] = "compiler"
    locks: Path
    """A folder that these runners share with no other."""


class CheckUpTask(Data):
    """Do a sum on the device, print its id, and describe it."""

    kind: Literal["check-up"] = "check-up"


class SelfTestTask(Data):
    kind: Literal["self-test"] = "self-test"
    decoys: Decoys


class LocalFileTask(Data):
    """A workload that runs from where it lies, so that it can import its neighbours. Never from the site."""

    kind: Literal["local-file"] = "local-file"
    path: Path
    working_folder: Path = Field(default_factory=Path.cwd)
    job: WorkloadJob


class PlayTask(Data):
    """Take part in grading: as the judge, with the whole of task.py, or as the contestant, with a part."""

    kind: Literal["play"] = "play"
    task_source: str
    source: str
    modules: dict[str, str] = {}
    """What the challenge provides, by file name."""
    helpers: list[str] = []
    """What task.py has under a hook's name, but for its own use."""
    starter: str = ""
    """For a judge that is to time it."""
    reference_dtype: str = "float64"
    memory_advice: str = "Keep fewer tensors alive, or smaller ones."
    """What to say if it runs out of memory. A challenge's sizes are not the learner's to choose."""
    traces_task: bool = False
    """An error also quotes its lines in task.py."""
    interpreted: bool = False
    """Triton's kernels run in its interpreter."""
    draws: bool = False
    """The interpreter keeps a picture of what they touch."""


class DiagnoseTask(Data):
    """Diagnose a challenge's code, as the contestant would run it at these sizes."""

    kind: Literal["diagnose"] = "diagnose"
    playing: PlayTask
    sizes: Sizes
    calls: int


class RanksTask(Data):
    """Take part in grading a challenge with `ranks`. As in a PlayTask, only the judge gets all of task.py."""

    kind: Literal["ranks"] = "ranks"
    task_source: str
    source: str
    modules: dict[str, str]
    ranks: int
    """For the sizes that do not name a number of their own."""
    dtype: str
    tolerance: float
    traces_task: bool = False


class WatchTask(Data):
    """Run a Triton submission in the interpreter at each of these sizes, up to its first fault."""

    kind: Literal["watch"] = "watch"
    task_source: str
    source: str
    modules: dict[str, str] = {}
    sizes: list[Sizes]
    backward: bool
    draws: bool


class ResidentTask(Data):
    """Stay, and do one Request after another. Each is answered by its events, then by a Response."""

    kind: Literal["resident"] = "resident"


class Request(Data):
    action: Literal["answer", "precompile", "load", "time", "trace", "rehearse"]
    """`answer` only shows that it is alive. `load` is `precompile` on a device that others are using.
    `rehearse` is the released name of `precompile`."""
    job: ExperimentJob | None = None
    case: int = 0
    """The one to precompile or load: it is built, and not timed."""
    timed: list[Timed] = []
    """Those to trace."""


class Response(Data):
    timed: list[Timed] = []
    more: bool = False
    """Whether there is another case to precompile."""
    unfit: str = ""
    """Why the resident must not be used again."""


Task = Data
"""Any message that a module of `worker.tasks` lists: one of those above, or a job."""


class Ending(Data):
    exit_code: int | None = None
    limit: str = ""
    """Which limit was passed, in words for the person waiting."""
    out_of_time: bool = False
    peak_memory_bytes: int = 0
