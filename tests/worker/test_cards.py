"""Cards, drivers and modes that the tests' machine does not have, by stand-ins."""

import subprocess
from types import SimpleNamespace

import pytest
import torch

from brrrlab.cli.doctor import trials
from brrrlab.core import torch_builds
from brrrlab.core.errors import UserError
from brrrlab.engine import calibration
from brrrlab.engine.watching import ceilings
from brrrlab.engine.watching.recording import Hardware
from labs.format import fit, folders, params, recordings
from labs.format.parsing import loader
from labs.format.steps import challenge
from labs.format.steps.challenge import Challenge
from tests.jobs import grade, run_sample
from tests.stand_ins import cards as smi
from worker import cards, settings, slots
from worker.launcher import DeviceError
from worker.process import fork_server
from worker.runners import forks
from worker.supervisor import Supervisor

GIB = 2**30
SLICES = "MIG-11111111-2222-3333-4444-555555555555,MIG-66666666-7777-8888-9999-000000000000"


@pytest.fixture(autouse=True)
def every_card_is_visible(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    def make(*lines, cuda="13.0", exit_code=0):
        monkeypatch.setenv("PATH", smi.path_with(tmp_path / "bin", *lines, exit_code=exit_code))
        monkeypatch.setattr(cards, "_torch_version_file", lambda: {"cuda": cuda})

    return make


@pytest.fixture
def h100():
    return recordings.load(folders.find("gpu"))["h100-80gb-hbm3"].experiments["fill"].device


@pytest.mark.parametrize(
    ("lines", "cuda"),
    [
        ([smi.T4], "13.0"),
        ([smi.T4_OLD_DRIVER], "12.6"),
        ([smi.V100], "12.6"),
        ([smi.V100, smi.T4], "12.6"),
        ([smi.RTX_5070_FIRST_DRIVER], "12.8"),
        ([smi.A10_ANCIENT_DRIVER], None),
        ([smi.K80], None),
    ],
)
def test_a_build_is_chosen_that_fits(lines, cuda, machine):
    machine(*lines)
    build = torch_builds.choose(torch_builds.find_cards())
    assert (build and build.cuda) == cuda


@pytest.mark.parametrize(
    ("line", "cuda", "words"),
    [
        (smi.T4_OLD_DRIVER, "13.0", ["needs driver 580", "has 535", "pip install torch==2.13.0+cu126"]),
        (smi.V100, "13.0", ["no kernels for the Tesla V100", "TORCH='torch==2.13.0+cu126"]),
        (smi.RTX_5070_FIRST_DRIVER, "12.6", ["no kernels", "torch==2.11.0+cu128"]),
        (smi.T4, None, ["without CUDA", "`pip install torch==2.13.0`"]),
        (smi.A10_ANCIENT_DRIVER, "13.0", ["Install driver 525"]),
        (smi.K80, "13.0", ["No build"]),
    ],
)
def test_a_build_that_does_not_fit_is_named_with_its_cure(line, cuda, words, machine):
    machine(line, cuda=cuda)
    assert [word for word in words if word not in cards.why_unusable()] == []


@pytest.mark.parametrize(("line", "cuda"), [(smi.T4, "13.0"), (smi.V100, "12.6"), (smi.T4, "13.2")])
def test_a_build_that_fits_or_is_unknown_gets_its_try(line, cuda, machine):
    machine(line, cuda=cuda)
    assert cards.why_unusable() == ""


def test_a_broken_driver_is_named_unless_the_cards_are_hidden(machine, monkeypatch):
    machine("Failed to initialize NVML: Driver/library version mismatch", exit_code=18)
    with pytest.raises(UserError, match="version mismatch"):
        torch_builds.find_cards()
    assert "version mismatch" in cards.why_unusable()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert cards.why_unusable() == ""


def test_cuda_does_not_fall_back(machine):
    machine(smi.V100)
    with Supervisor(settings.load(device="cuda")) as supervisor, pytest.raises(DeviceError, match="cu126"):
        supervisor.probe()


@pytest.mark.slow
def test_auto_falls_back_to_the_cpu_and_goes_on_saying_why(machine):
    machine(smi.V100, smi.V100)
    assert slots.devices("auto") == ["auto"]
    with Supervisor(settings.load(device="auto")) as supervisor:
        assert run_sample(supervisor).state == "done"
        supervisor.check_up()
        [notice] = supervisor.device.notices
    assert supervisor.device.kind == "cpu" and "memory" in supervisor.device.ceilings
    assert "V100" in notice and "cu126" in notice


def test_auto_falls_back_from_a_card_that_should_work_and_does_not(machine, h100, monkeypatch):
    def check_up(self):
        if self.settings.device != "cpu":
            raise DeviceError("CUDA error: unknown error.")
        self._described = h100.model_copy(update={"kind": "cpu"})
        return "cpu-1"

    machine(smi.T4)
    monkeypatch.setattr(Supervisor, "_check_up", check_up)
    with Supervisor(settings.load(device="auto")) as supervisor:
        assert "unknown error" in supervisor.description.instead_of_gpu


def test_mig_slices_are_counted_without_starting_cuda(monkeypatch):
    started = []
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", SLICES.split(",")[0])
    monkeypatch.setattr(torch.cuda, "_is_compiled", lambda: True)
    monkeypatch.setattr(torch.cuda, "_cached_device_count", None)
    monkeypatch.setattr(torch.cuda, "_initialized", False)
    monkeypatch.setattr(torch.cuda, "_device_count_nvml", torch.cuda._device_count_nvml)  # To put it back.
    monkeypatch.setattr(torch._C, "_cuda_getDeviceCount", lambda: started.append(1) or 1, raising=False)
    assert torch.cuda.device_count() == 1 and len(started) == 1
    fork_server.count_mig_slices_without_cuda()
    assert torch.cuda.device_count() == 1 and len(started) == 1


def test_each_mig_slice_gets_a_worker(machine, monkeypatch):
    machine(smi.T4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", SLICES)
    chosen = [settings.load(device=device) for device in slots.devices("auto")]
    assert [forks.environment(each)["CUDA_VISIBLE_DEVICES"] for each in chosen] == SLICES.split(",")


@pytest.mark.slow
def test_an_exclusive_card_grades_nothing_and_doctor_says_so(supervisor, monkeypatch):
    monkeypatch.setattr(supervisor, "_device", supervisor.device.model_copy(update={"exclusive": True}))
    graded = grade(supervisor, "fusion", "gelu", "def solve(x): return x")
    assert graded.status == "unavailable" and "nvidia-smi -c DEFAULT" in graded.message
    findings = trials.run(
        supervisor.device, supervisor.sandbox, lambda job: list(supervisor.run(job)), "here"
    )
    finding = next(findings)
    assert finding.state == "warning" and "exclusive-process" in finding.detail


def test_residents_need_a_card_that_is_free_and_shared(h100):
    keeps = settings.load().keeps_residents
    assert keeps(h100.model_copy(update={"free_bytes": 78 * GIB}))
    assert not keeps(h100.model_copy(update={"free_bytes": 7 * GIB}))
    assert not keeps(h100.model_copy(update={"exclusive": True}))


def test_every_experiment_is_accepted_with_7_gib_free_and_a_large_one_is_not(h100):
    shared = h100.model_copy(update={"free_bytes": int(6.5 * GIB)})  # The runner's context takes the rest.
    for lab in loader.installed():
        for experiment in lab.experiments.values():
            if "cuda" in experiment.devices:
                fit.require(experiment, params.resolve(experiment, {}, "cuda"), shared)
    chain = loader.load(folders.find("intensity")).experiments["chain"]
    large = params.resolve(chain, {"n": "2^29"}, "cuda")
    fit.require(chain, large, h100)
    with pytest.raises(UserError, match=r"6\.25 GiB to spare"):
        fit.require(chain, large, shared)


@pytest.mark.parametrize(
    ("free_gib", "share", "sequences"), [(78, 1, 16), (14, 1, 4), (6.5, 0.5, 2), (3, 0.25, 2)]
)
def test_the_large_challenges_follow_the_free_memory(free_gib, share, sequences, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (free_gib * GIB, 80 * GIB))
    sizes = {}
    for lab in loader.installed():
        for step in lab.all(Challenge):
            if step.ranks or step.provides or not step.timed:  # None of these has large tensors on the GPU.
                continue
            task = {}
            exec(challenge.files(lab, step).task, task)
            sizes[step.id] = task["timed"](torch.device("cuda"))
    assert int(sizes["gelu"]["shape"]) == sizes["coalesce"]["n"] == share * 2**27
    assert (sizes["softmax"]["rows"], sizes["lookup"]["rows"]) == (share * 2**15, share * 2**18)
    assert sizes["matvec"]["rows"] == share * 24576
    assert sizes["faster"]["batch"] == sequences


def test_calibrating_afresh_reaches_the_users_process(monkeypatch, tmp_path, h100):
    monkeypatch.setenv("BRRRLAB_CACHE", str(tmp_path))
    monkeypatch.setattr(calibration, "calibrate", lambda *_: card)
    monkeypatch.setattr(
        subprocess, "run", lambda *_, **__: SimpleNamespace(stdout=card.model_dump_json().encode())
    )
    hardware = Hardware(h100.name, 132, "2.11", gpu="0")

    def memory_ceiling_in_a_new_process():
        return ceilings.find.__wrapped__(hardware)[0].ceilings["memory"]

    card = h100
    before = memory_ceiling_in_a_new_process()
    card = h100.model_copy(update={"ceilings": h100.ceilings | {"memory": 2 * before}})
    assert memory_ceiling_in_a_new_process() == before
    calibration.calibrated(h100, tmp_path, again=True, on_phase=str)
    assert memory_ceiling_in_a_new_process() == 2 * before


def test_ceilings_are_kept_however_much_memory_is_free(h100, tmp_path, monkeypatch):
    measured = []
    monkeypatch.setattr(calibration, "calibrate", lambda device, _: measured.append(device) or h100)
    for free_bytes in (70 * GIB, 7 * GIB):
        device = calibration.calibrated(
            h100.model_copy(update={"free_bytes": free_bytes}), tmp_path, False, str
        )
    assert len(measured) == 1 and (device.free_bytes, device.ceilings) == (7 * GIB, h100.ceilings)
