import pytest
from hypothesis import settings

from tests import servers
from tests.machines import QuietMachine
from tests.site import Site
from worker import settings as worker_settings
from worker.supervisor import Supervisor

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=100, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The whole product on the CPU, with real Redis and Celery. Each test signs in as someone new."""
    with Site(tmp_path_factory.mktemp("site"), BRRRLAB_METRICS_TOKEN="for-tests") as running:
        yield running


@pytest.fixture(scope="session")
def supervisor():
    with Supervisor(worker_settings.load(device="cpu")) as running:
        running.machine = QuietMachine()  # Other tests may be running, and must not put a grade off.
        yield running


@pytest.fixture(scope="session")
def postgres():
    with servers.postgres() as server:
        yield server
