"""How many cores this process may use. In a container or a service, that can be fewer than it can see."""

import math
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

_MEMBERSHIPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def visible_cores() -> int:
    """Return the number of cores that it can see. Libraries start this many threads by default."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def usable_cores() -> int:
    """Respect any CPU quota. More threads would use it up early in each period, and then all be paused."""
    return min([visible_cores(), *_read_quotas()])


def limit_library_threads() -> None:
    """Call this before NumPy and OpenCV are loaded. It keeps any limits that the user has set."""
    if usable_cores() < visible_cores():
        for variable in ("OMP_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
            os.environ.setdefault(variable, str(usable_cores()))


def _read_quotas() -> list[int]:
    """Return the quotas, in cores, of this process's control groups and their parents, under cgroups v1 or v2."""
    groups, quotas = {Path()}, []
    with suppress(OSError):
        for line in _MEMBERSHIPS.read_text().splitlines():
            group = Path(line.split(":", 2)[-1].lstrip("/"))
            groups |= {group, *group.parents}
    for group in groups:
        for names in ([group / "cpu.max"], ["cpu" / group / f"cpu.cfs_{part}_us" for part in ("quota", "period")]):
            with suppress(OSError, ValueError):  # The file is missing, or says "max".
                quota_us, period_us = map(int, " ".join((_GROUPS / name).read_text() for name in names).split())
                quotas += [math.ceil(quota_us / period_us)] if quota_us > 0 else []
    return quotas
