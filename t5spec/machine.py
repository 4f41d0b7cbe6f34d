"""What this process may use of the machine."""

import math
import os
from pathlib import Path

_CGROUP = Path("/sys/fs/cgroup")


def usable_cpus() -> int:
    """The CPUs that this process may run on, capped by its container's quota."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quotas = [_numbers(folder / "cpu.max") for folder in _own_cgroups()]
    quotas.append(
        _numbers(_CGROUP / "cpu/cpu.cfs_quota_us") + _numbers(_CGROUP / "cpu/cpu.cfs_period_us")
    )
    return min([count or 1] + [math.ceil(q[0] / q[1]) for q in quotas if len(q) == 2])


def _own_cgroups() -> list[Path]:
    """This process's cgroup (version 2) and those above it, each of which may set a limit."""
    own = next((line[3:] for line in _read(Path("/proc/self/cgroup")) if line[:3] == "0::"), "/")
    return [_CGROUP / folder.relative_to("/") for folder in (Path(own), *Path(own).parents)]


def _numbers(path: Path) -> list[int]:
    """The limits in a file. "max" and -1, which mean none, are left out."""
    return [int(word) for line in _read(path) for word in line.split() if word.isdigit()]


def _read(path: Path) -> list[str]:
    try:
        return path.read_text().splitlines()
    except OSError:
        return []
