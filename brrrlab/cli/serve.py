"""`brrrlab up` and `brrrlab worker`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from brrrlab.cli import terminal
from brrrlab.cli.terminal import DeviceName


def up(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free port.")] = 8000,
    data: Annotated[Path | None, typer.Option(help="The folder for the database and the secret.")] = None,
    device: DeviceName = None,
) -> None:
    """Start the site, a broker and a worker, and print a link that signs you in."""
    from brrrlab import stack

    with terminal.plain_errors():
        stack.run(host, port, data, device)


def worker(device: DeviceName = None) -> None:
    """Take jobs from the broker at REDIS_URL and run them on this machine's device."""
    from worker.service import Service

    with terminal.plain_errors():
        url = os.environ.get("BRRRLAB_BROKER_URL") or os.environ.get("REDIS_URL")
        if not url:
            raise ValueError("Set REDIS_URL to the site's broker, such as redis://host:6379/0.")
        with terminal.supervising(device) as supervisor:
            Service(supervisor, url).serve()
