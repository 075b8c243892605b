"""The runners that compile cold points side by side, one point at a time each.

All that they leave is the shared compile cache, so they run nothing but the code of trusted labs. Whoever
uses them must have the device to themselves, and must freeze them before anything is measured.
"""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from brrrlab.measurement.results import Device
from labs import protocol
from labs.format import fit
from labs.protocol import Finished, Phase
from worker.ipc.messages import Request, Response
from worker.pool.cold_points import ColdPoint
from worker.pool.residents import may_share_a_process
from worker.runners.forks import Runner
from worker.runners.stopping import Cancelled, Stopped

CONTEXT_BYTES = 768 * 2**20
"""What a runner takes of a device before its first tensor: a CUDA context, and the kernels that it loads."""
UNSTATED_BYTES = 2 * 2**30
"""A guess at the tensors of a point whose lab gives no `needs_bytes`."""
MOST_POINTS = 40
"""A process keeps all that it has compiled, so one that has done this many is replaced."""
LOOK_EVERY_S = 0.01
log = logging.getLogger(__name__)


@dataclass
class Compiler:
    runner: Runner
    only_for: dict[str, str] | None
    """The files of the one lab that it serves. None if it serves all experiments that may share a process."""
    point: ColdPoint | None = None
    points_done: int = 0

    @property
    def held_bytes(self) -> float:
        return CONTEXT_BYTES + (_tensor_bytes(self.point) if self.point else 0)


class Compilers:
    def __init__(self, start: Callable[[], Runner], most: int, device: Callable[[], Device]) -> None:
        self._start, self._most, self._device = start, most, device
        self._running: list[Compiler] = []
        self._leaving: list[Runner] = []
        """Told to end. Closing a CUDA context takes a while, which need not hold up the others."""
        self._are_frozen = False

    @property
    def are_running(self) -> bool:
        return bool(self._running or self._leaving)

    def width(self, points: Collection[ColdPoint]) -> int:
        """How many of these points could be compiled at once. With none, they are left to their job."""
        device = self._device()
        if not points or device.exclusive:
            return 0
        each_bytes = CONTEXT_BYTES + max(map(_tensor_bytes, points))
        return min(len(points), self._most, int(self._room_bytes() // each_bytes))

    def compile(self, points: Sequence[ColdPoint], cancelled: Callable[[], bool]) -> Iterator[Phase]:
        """Compile them all now, unless that would be no quicker than leaving it to their job."""
        points = [point for point in points if self.width([point])]
        if min(len(points), self._most) < 2:
            return
        shown = None
        try:
            while cold := [point for point in points if point.is_cold]:
                if cancelled():
                    self.abandon(cold)
                    raise Cancelled
                if (text := progress(points)) != shown:
                    yield Phase(text=(shown := text))
                self.advance(cold)
                time.sleep(LOOK_EVERY_S)
        finally:
            self.freeze()

    def advance(self, wanted: Sequence[ColdPoint]) -> None:
        """Collect what is done, and hand out as many points as there is room for. It waits for nothing."""
        if self._are_frozen:
            for compiler in self._running:
                compiler.runner.renew(lambda: False)
            self._are_frozen = False
        for compiler in list(self._running):
            self._collect(compiler)
        for runner in [runner for runner in self._leaving if runner.has_ended]:
            self._leaving.remove(runner)
            runner.close()
        for point in wanted:
            if any(compiler.point == point for compiler in self._running) or not point.is_cold:
                continue
            if not self._hand_out(point):
                break  # No later point may overtake it, or a large one would never find room.

    def freeze(self) -> None:
        """Returns once none of them is using a core."""
        if not self._are_frozen:
            self._are_frozen = True
            for compiler in list(self._running):
                try:
                    compiler.runner.freeze()
                except Stopped:
                    self._retire(compiler)
        self._see_off()

    def abandon(self, points: Collection[ColdPoint]) -> None:
        """End the work on these points. They stay cold."""
        for compiler in [each for each in self._running if each.point in points]:
            self._retire(compiler)

    def make_room(self, needed_bytes: float | None) -> None:
        """End as many as it takes for a job to have this much of the device's memory. None asks for all."""
        idle_first = sorted(self._running, key=lambda each: each.point is not None)
        for compiler in idle_first:
            if needed_bytes is None or self._held_bytes() + CONTEXT_BYTES + needed_bytes > self._room_bytes():
                self._retire(compiler)
        self._see_off()

    def dismiss(self) -> None:
        self.make_room(None)

    def _collect(self, compiler: Compiler) -> None:
        try:
            message = compiler.runner.poll()
            if message is None:
                return
            ending = protocol.EVENT.validate_json(message)
            assert isinstance(ending, Finished)
            if ending.state != "done":
                raise Stopped.reported_in(ending)
            response = Response.model_validate_json(compiler.runner.receive())  # It follows at once.
        except Stopped as stopped:
            # The job builds the point itself, and is the one to report a failure if it fails there too.
            if compiler.point:
                job = compiler.point.job
                reason = str(stopped)[:200].replace("\n", " ")
                log.info("A point of %s.%s is left to its job: %s", job.slug, job.experiment, reason)
                compiler.point.mark(compiled=False)
            self._retire(compiler)
            return
        assert compiler.point
        compiler.point.mark()
        compiler.point = None
        compiler.points_done += 1
        if response.unfit or compiler.points_done >= MOST_POINTS:
            self._retire(compiler)

    def _hand_out(self, point: ColdPoint) -> bool:
        idle = [each for each in self._running if each.point is None]
        only_for = None if may_share_a_process(point.job) else point.job.files
        compiler = next((each for each in idle if each.only_for == only_for), None)
        more_bytes = _tensor_bytes(point) + (0 if compiler else CONTEXT_BYTES)
        has_place = compiler is not None or len(self._running) < self._most
        # A point that is alone is always tried, or it would wait for ever once the card's memory had shrunk.
        if self._running and not (has_place and self._held_bytes() + more_bytes <= self._room_bytes()):
            if not idle:
                return False
            self._retire(idle[-1])
            return self._hand_out(point)
        if compiler is None:
            compiler = Compiler(self._start(), only_for)
            self._running.append(compiler)
        compiler.point = point
        request = Request(action="precompile", job=point.job, case=point.case)
        compiler.runner.send(request.model_dump_json().encode())
        return True

    def _retire(self, compiler: Compiler) -> None:
        self._running.remove(compiler)
        compiler.runner.stop()
        self._leaving.append(compiler.runner)

    def _see_off(self) -> None:
        while self._leaving:
            self._leaving.pop().close()

    def _held_bytes(self) -> float:
        return sum(compiler.held_bytes for compiler in self._running)

    def _room_bytes(self) -> float:
        return fit.usable_bytes(self._device())


def progress(points: Collection[ColdPoint]) -> str:
    done = sum(not point.is_cold for point in points)
    return f"Compiling for these settings: {done} of {len(points)} done"


def _tensor_bytes(point: ColdPoint) -> float:
    return UNSTATED_BYTES if point.needs_bytes is None else point.needs_bytes
