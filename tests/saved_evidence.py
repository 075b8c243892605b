"""Writes a GPU's evidence about one call as JSON, and reads it back where there is no GPU."""

import gzip
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter

from brrrlab.engine.evidence import Evidence
from brrrlab.engine.profiling import trace
from brrrlab.engine.profiling.host_log import HostLog
from brrrlab.measurement.ledger import Program
from brrrlab.measurement.operators import PRINTING, Count, Site
from brrrlab.measurement.results import Device

FOLDER = Path(__file__).parent / "samples/evidence"
DETAILS = ("External id", "correlation", "grid", "bytes", "Input Dims", "Input type")


@dataclass
class Saved:
    __pydantic_config__ = ConfigDict(ser_json_inf_nan="constants")

    device: Device
    wall_s: float
    count: Count
    events: list[trace.Event]
    program: Program
    host: HostLog
    loader_wait_s: float
    loader_site: Site
    compiled_while_timed: bool
    host_s: float | None = None


SAVED = TypeAdapter(Saved)


def save(evidence, path):
    window = {"name": trace.WINDOW, "cat": "user_annotation", "tid": 0, "ts": 0, "ph": "X"}
    events = [window | {"dur": evidence.trace.duration_s * 1e6}]
    for span in evidence.trace.host + evidence.trace.device:
        event = {"name": span.name, "cat": span.category, "tid": span.thread, "ph": "X"}
        event |= {"ts": round(span.start_s * 1e6, 3), "dur": round(span.duration_s * 1e6, 3)}
        events.append(event | {"args": {key: span.details[key] for key in DETAILS if key in span.details}})
    fields = {name: getattr(evidence, name) for name in Saved.__annotations__ if name != "events"}
    text = SAVED.dump_json(Saved(events=events, **fields), exclude_defaults=True, exclude={"count": {"code"}})
    path.write_bytes(gzip.compress(text, mtime=0))


def load(path):
    fields = vars(SAVED.validate_json(gzip.decompress(path.read_bytes())))
    events = fields.pop("events")
    traced = trace.read(events, fields["count"].ops, hidden=fields["host"].stretches(PRINTING))
    return Evidence(trace=traced, **fields)
