"""Knows a worker's device and sandbox, and starts runners on them."""

import contextlib
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Self

from brrrlab.core import hashing
from brrrlab.core.errors import UserError
from brrrlab.measurement.results import Device
from labs import protocol
from labs.protocol import Event, Phase, Printed, Started
from worker import cards
from worker.device_locks import DeviceLocks
from worker.disturbance import Machine
from worker.ipc import messages
from worker.pool import cold_points
from worker.pool.cold_points import ColdPoint
from worker.pool.compilers import Compilers
from worker.pool.residents import Residents
from worker.runners.events import until_finished
from worker.runners.forks import ForkServer, Runner
from worker.runners.stopping import Cancelled, Stopped
from worker.sandbox import self_test
from worker.settings import Settings

CHECK_UP_S = 30


class DeviceError(UserError):
    pass


class Launcher(ABC):
    """One device, and the means to start runners on it. Handlers see the supervisor as this."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._fork_server = ForkServer(settings)
        self._described: Device | None = None
        self._device: Device | None = None
        """The same once it has its ceilings."""
        self._cancelled: Callable[[], bool] = lambda: False
        self.machine = Machine()
        self.residents = Residents(self._start_resident)
        self.compilers = Compilers(self._start_compiler, settings.most_compilers(), lambda: self.device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.compilers.dismiss()
        self.residents.dismiss()
        self._fork_server.close()

    @property
    def device(self) -> Device:
        return self._device or self.probe()

    @property
    def description(self) -> Device:
        """The device as far as it is known. This starts no calibration, so it may lack its ceilings."""
        if self._described is None:
            self.check_up()
        assert self._described
        return self._device or self._described

    def probe(self, recalibrate: bool = False, on_phase: Callable[[str], object] = str) -> Device:
        """Describe the device, with its ceilings."""
        self._device = None
        self.residents.dismiss()
        if self._described is None:
            self.check_up()  # It settles which device this is.
        try:
            with self.start(protocol.ProbeJob(recalibrate=recalibrate), trusted=True) as runner:
                for event in until_finished(runner):
                    if isinstance(event, Phase):
                        on_phase(event.text)
                    elif isinstance(event, Started):
                        self._device = event.device
                    elif isinstance(event, Printed):
                        self.machine = Machine(card_uuid=event.text)
        except Stopped as stopped:
            raise DeviceError(str(stopped)) from None
        assert self._device
        return self._device

    def recalibrate(self, cancelled: Callable[[], bool]) -> bool:
        """Whether undisturbed ceilings were measured. Until then, and otherwise, the old ones stay in use."""
        job = protocol.ProbeJob(recalibrate=True)
        try:
            with self._cancelled_by(cancelled), self.start(job, trusted=True) as runner:
                [device] = [event.device for event in until_finished(runner) if isinstance(event, Started)]
        except (Cancelled, Stopped):
            return False
        if device.disturbed or not device.ceilings.keys() >= self.device.ceilings.keys():
            return False
        self._device = device
        self.residents.dismiss()  # They hold the old ceilings.
        return True

    def check_up(self) -> str:
        """The device's id, or a DeviceError that says what is wrong with it."""
        if self._described is None and self.settings.device != "cpu":
            return self._try_the_gpu()
        return self._check_up()

    def _try_the_gpu(self) -> str:
        """Under `auto`, a GPU that does not work at the start gives way to the CPU."""
        reason = cards.why_unusable()
        if not reason:
            try:
                return self._check_up()
            except DeviceError as error:
                if self.settings.device != "auto":
                    raise
                reason = f"The GPU failed its first test. {error} Check `nvidia-smi`, and start again."
        if self.settings.device != "auto":
            raise DeviceError(f"Cannot use {self.settings.device}. {reason}")
        self.settings = self.settings.model_copy(update={"device": "cpu"})
        self._fork_server = ForkServer(self.settings)
        device_id = self._check_up()
        self._described = self.description.model_copy(update={"instead_of_gpu": reason})
        return device_id

    def _check_up(self) -> str:
        self.compilers.dismiss()  # What they hold would be taken for another program's.
        try:
            with self.start(messages.CheckUpTask(), trusted=True, wall_s=CHECK_UP_S) as runner:
                printed, started = until_finished(runner)
        except Stopped as stopped:
            self.residents.dismiss()
            self._fork_server.close()  # The fault may lie in what the fork server remembers of the driver.
            raise DeviceError(str(stopped)) from None
        assert isinstance(printed, Printed) and isinstance(started, Started)
        # Other programs come and go. What our own residents hold, though, has been set aside for them.
        if not self.residents.are_running:
            self._described = started.device
            if self._device:
                self._device = started.device
        return printed.text

    def compile(self, job: protocol.ExperimentJob | None, cancelled: Callable[[], bool]) -> None:
        """Fill the cache for an installed lab's experiment, or with None, the seed for submitted code."""
        with self._cancelled_by(cancelled):
            if job:
                self._finish(messages.CompileTask(job=job))
                for point in self.cold_points(job):
                    point.mark()
            else:
                self._grow_seed()

    def cold_points(self, job: protocol.ExperimentJob) -> list[ColdPoint]:
        return cold_points.find(job, self.device, self.settings.compiled)

    @cached_property
    def sandbox(self) -> protocol.SandboxState:
        """Whether submitted code can be confined here, found by trying."""
        if self.settings.unconfined:
            return protocol.SandboxState(state="off")
        try:
            with (
                self_test.decoys() as decoys,
                self.start(messages.SelfTestTask(decoys=decoys), trusted=False) as runner,
            ):
                list(until_finished(runner))
        except Stopped as stopped:
            return protocol.SandboxState(state="broken", reason=str(stopped))
        return protocol.SandboxState(state="holds")

    @abstractmethod
    def run(
        self, job: protocol.Job, cancelled: Callable[[], bool] = ..., trusted: bool = ...
    ) -> Iterator[Event]:
        """A whole job's events. One job may run others, as a lab's check does."""

    def may_reuse(self, job: protocol.ExperimentJob) -> bool:
        return self.settings.keeps_residents(self.device) and self.residents.accept(job)

    @contextlib.contextmanager
    def _cancelled_by(self, cancelled: Callable[[], bool]) -> Iterator[None]:
        """Runners started inside ask `cancelled` whether to stop. A job may run other jobs, so this nests."""
        outer = self._cancelled
        self._cancelled = cancelled
        try:
            yield
        finally:
            self._cancelled = outer

    def prepare_sandbox(self, code: str) -> Iterator[Event]:
        """Confined code gets a private copy of a compile cache, the seed, which is filled on first use."""
        if self.sandbox.refusal:
            raise Stopped(self.sandbox.refusal)
        if re.search("compile|triton", code) and not (self._seed / "ready").exists():
            yield Phase(text="Setting up the compiler, which happens once")
            # If this fails, say for want of a compiler, the job itself fails in the same way and says so.
            with contextlib.suppress(Stopped):
                self._grow_seed()

    def _grow_seed(self) -> None:
        # Workers on one machine may share the cache.
        with DeviceLocks(self._seed.parent).wait_for(self._seed.name, self._cancelled) as ours:
            if not ours:
                raise Cancelled
            if not (self._seed / "ready").exists():
                self._finish(messages.SeedTask(folder=self._seed))
                (self._seed / "ready").touch()

    def _finish(self, task: messages.Task) -> None:
        with self.start(task, trusted=True) as runner:
            list(until_finished(runner))

    @property
    def _seed(self) -> Path:
        device = self.description
        stamp = hashing.digest(device.software | {"": device.name})[:16]
        return self.settings.compiled / "seed" / stamp

    def _start_resident(self, cancelled: Callable[[], bool]) -> Runner:
        runner = self.start(messages.ResidentTask(), trusted=True)
        runner.cancelled = cancelled
        return runner

    def _start_compiler(self) -> Runner:
        runner = self.start(messages.CompilerTask(locks=self.settings.compiled / "compilers"), trusted=True)
        runner.cancelled = lambda: False  # It serves many jobs, so the pool decides when it ends.
        return runner

    def start(self, task: messages.Task, trusted: bool, wall_s: float | None = None) -> Runner:
        """Fork a runner, confined unless `trusted`, and give it its task."""
        sandbox = None
        if not trusted:
            sandbox = messages.Sandbox(
                confine=not self.settings.unconfined, seed=self._seed, hidden=self.settings.hidden
            )
        settings = self.settings
        setting = messages.Setting(
            device=self._device or self._described,
            wanted_device=settings.device,
            cache=settings.cache,
            counters=settings.activity_counters,
            sandbox=sandbox,
        )
        limits = settings.limits(trusted).model_copy(update={"wall_s": wall_s} if wall_s else {})
        runner = self._fork_server.fork(limits, self._cancelled)
        runner.send(setting.model_dump_json().encode())
        runner.send(task.model_dump_json().encode())
        return runner
