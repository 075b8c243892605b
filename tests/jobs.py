"""Short ways to put code through a supervisor."""

import textwrap
from types import SimpleNamespace

from labs import protocol
from labs.format import folders
from labs.format.parsing import loader
from labs.protocol import ExperimentJob, Graded, GradeJob, Printed, WorkloadJob
from tests import sample_lab
from worker import settings
from worker.supervisor import Supervisor


def outcome(supervisor, job, **options):
    events = list(supervisor.run(job, **options))
    result = protocol.collect({}, events)
    return SimpleNamespace(
        state=events[-1].state,
        message=events[-1].message,
        at_limit=events[-1].at_limit,
        disturbed=events[-1].disturbed,
        printed="".join(event.text for event in events if isinstance(event, Printed)),
        graded=next((event for event in events if isinstance(event, Graded)), None),
        points=result.points,
        gaps=result.gaps,
        reports=result.reports,
    )


def diagnose(supervisor, source, **fields):
    return outcome(supervisor, WorkloadJob(source=textwrap.dedent(source), **fields))


def regimes(report):
    """Each operator's regime. It follows from counts and ceilings, so a busy machine cannot change it."""
    return {operator.name: operator.regime for operator in report.operators}


def execute(supervisor, statements):
    """Run statements once, as the top of an otherwise trivial workload."""
    trivial = "\ndef inputs(device): return ()\ndef run(): pass\n"
    return diagnose(supervisor, textwrap.dedent(statements) + trivial)


def grade(supervisor, slug, challenge, source, files=None):
    files = files or loader.load(folders.find(slug)).files
    job = GradeJob(slug=slug, files=files, challenge=challenge, source=textwrap.dedent(source))
    result = outcome(supervisor, job)
    assert result.graded, result.message
    return result.graded


def run_sample(supervisor, old="", new="", params=None, **options):
    job = ExperimentJob(slug="sums", files=sample_lab.files(old, new), experiment="sums", params=params or {})
    return outcome(supervisor, job, **options)


def with_other_limits(supervisor, **changes):
    """Another supervisor that forks from the same server, and so need not load PyTorch again."""
    other = Supervisor(settings.load(device="cpu", **changes))
    other._fork_server = supervisor._fork_server
    return other
