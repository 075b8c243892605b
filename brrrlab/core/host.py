"""What this machine allows a process to use."""

import os
from pathlib import Path

import psutil

from brrrlab.core import control_groups

SLURM_LIMITS = ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE")
"""Some clusters enforce a job's limits by watching it, with no control group. Memory is in MiB."""
NETWORK_FILE_SYSTEMS = """
    nfs nfs4 lustre gpfs beegfs ceph cifs smb3 afs panfs wekafs 9p fuse.sshfs fuse.glusterfs fuse.ceph-fuse
""".split()


def host_memory_bytes() -> int:
    """The machine's memory, or the share of it that a container or a Slurm job has."""
    limits = [psutil.virtual_memory().total, *control_groups.memory_limits_bytes()]
    per_node_mib, per_core_mib, cores = map(_slurm_number, SLURM_LIMITS)
    if job_mib := per_node_mib or per_core_mib * cores:
        limits.append(job_mib * 2**20)
    return min(limits)


def usable_cores() -> int:
    """How many cores this process can keep busy. More threads than that would wait for one another."""
    limits = [len(os.sched_getaffinity(0)), *control_groups.cpu_limits_cores()]
    if cores := _slurm_number("SLURM_CPUS_ON_NODE"):
        limits.append(cores)
    return max(1, int(min(limits)))


def _slurm_number(name: str) -> int:
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else 0


def network_file_system(path: Path) -> str:
    """The kind of network file system that holds the path, such as nfs4. Nothing for a local disk."""
    path = path.resolve()
    kind, depth = "", 0
    for mount in psutil.disk_partitions(all=True):
        mount_point = Path(mount.mountpoint)
        # Of two mounts at one place, the later hides the earlier. That is how autofs mounts a home.
        if path.is_relative_to(mount_point) and len(mount_point.parts) >= depth:
            kind, depth = mount.fstype, len(mount_point.parts)
    return kind if kind in NETWORK_FILE_SYSTEMS else ""


def run_queue_wait_s() -> float:
    """How long this process's threads have waited for a core. Zero where the kernel does not say."""
    total_ns = 0
    for thread in Path("/proc/self/task").glob("*/schedstat"):
        try:
            total_ns += int(thread.read_text().split()[1])
        except OSError:  # The thread has ended.
            continue
    return total_ns / 1e9
