"""How a lab declares a tool's output, and what may be stored as one."""

import base64

import pytest
from pydantic import ValidationError

from brrrlab.cli.lab_running import save_outputs
from brrrlab.core.errors import UserError
from brrrlab.measurement.outputs import MAX_FILE_BYTES, MAX_TEXT_LENGTH, ToolOutput
from brrrlab.measurement.results import Device, Result
from labs.format import recordings
from labs.format.faults import LabError
from labs.format.parsing import loader, python_source
from labs.format.steps.code import Code
from tests.output_lab import files

CPU = Device(kind="cpu", name="Chip", processors=1, memory_bytes=2**30, cache_bytes=2**20, software={})


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("def table", "def tables", "there is no function table marked @sums.output"),
        ("show: table", "show: tables", "sums has no output tables; it has table, trace, snapshot"),
        ("show: trace", "show: trace\nvariants: [once]", "trace is not made for once"),
        ("variants: [twice]", "variants: [thrice]", "the output trace names thrice"),
        ("output: trace}", "output: log}", "the figure additions names log"),
        ("output: trace}", "output: trace, value: n}", "`value` or `output`, and not both"),
        ("file: trace.json.gz", "file: ../trace.json", "use a name such as trace.json"),
    ],
)
def test_a_slip_in_the_declaration_is_named(old, new, fault):
    with pytest.raises(LabError, match=fault):
        loader.parse("sums", files(old, new))


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "x" * (MAX_TEXT_LENGTH + 1)},
        {"file_name": "a.bin", "file_base64": base64.b64encode(bytes(MAX_FILE_BYTES + 1)).decode()},
        {"file_name": "a.bin", "file_base64": "not base64"},
        {"file_name": 'a"\r\n.bin'},
        {"variant": "../once"},
    ],
)
def test_a_runner_cannot_send_what_the_site_could_not_serve(fields):
    with pytest.raises(ValidationError):
        ToolOutput(**{"name": "table", "variant": "once"} | fields)


def test_a_recording_keeps_outputs_and_goes_stale_with_their_code(tmp_path):
    lab = loader.parse("sums", files())
    output = ToolOutput(name="trace", variant="twice", file_name="trace.json.gz", file_base64="AP8=")
    recordings.save(tmp_path, lab, {"sums": Result(device=CPU, params={}, points=[], outputs=[output])})
    assert recordings.current(tmp_path, lab, CPU)["sums"].outputs[0].content == b"\x00\xff"
    assert recordings.current(tmp_path, loader.parse("sums", files("The trace", "A trace")), CPU)
    for change in (("record_shapes=True", ""), ("variants: [twice]", "variants: [once, twice]")):
        assert not recordings.current(tmp_path, loader.parse("sums", files(*change)), CPU)


def test_a_listing_shows_an_outputs_function_only_by_name():
    lab = loader.parse("sums", files())
    assert "def table" in python_source.excerpt(lab, "sums")
    assert "profiler" not in Code(id="all", line=1, of="sums").listing(lab)
    named = Code(id="one", line=1, of="sums", names=["table"])
    assert named.file_faults(lab) == []
    assert "def table" in named.listing(lab) and "def trace" not in named.listing(lab)


def test_the_command_saves_each_variants_output_under_its_own_name(tmp_path):
    outputs = [ToolOutput(name="table", variant=name, text=f"Of {name}") for name in ("once", "twice")]
    result = Result(device=CPU, params={}, points=[], outputs=outputs)
    save_outputs(tmp_path / "sums", result)
    saved = {path.name: path.read_text() for path in (tmp_path / "sums").iterdir()}
    assert saved == {"once-table.txt": "Of once", "twice-table.txt": "Of twice"}
    with pytest.raises(UserError, match="cannot be saved"):
        save_outputs(tmp_path / "sums" / "once-table.txt", result)
