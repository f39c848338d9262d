"""How many threads and how much memory this process may use."""

import os
from functools import cache
from pathlib import Path

import joblib
import psutil

from sparsom._support import parameters as check

MAX_THREADS = 1024

# For cgroups v2 and v1: the limit, and where to find the use that cannot be reclaimed.
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_FILES = (
    ("memory.max", "memory.stat", "anon"),
    ("memory/memory.limit_in_bytes", "memory/memory.stat", "total_rss"),
)


@cache
def _cores(process: int) -> int:
    return int(joblib.cpu_count())


def thread_count(n_threads: int | None) -> int:
    if n_threads is None:
        wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        n_threads = (int(wanted) if wanted.isdecimal() else 0) or _cores(os.getpid())
    return min(check.count("n_threads", n_threads), MAX_THREADS)


def available_memory() -> int:
    """Bytes left under the tightest of the machine, its container and ``ulimit -v``."""
    left = [int(psutil.virtual_memory().available)]
    for limit_file, usage_file, usage_key in _CGROUP_FILES:
        if (_CGROUP_ROOT / limit_file).exists():
            limit = (_CGROUP_ROOT / limit_file).read_text().strip()
            usage = dict(map(str.split, (_CGROUP_ROOT / usage_file).read_text().splitlines()))
            if limit.isdecimal():
                left.append(int(limit) - int(usage.get(usage_key, 0)))
    if hasattr(psutil, "RLIMIT_AS"):
        process = psutil.Process()
        address_limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_limit != psutil.RLIM_INFINITY:
            left.append(address_limit - process.memory_info().vms)
    return max(min(left), 0)


def require_memory(needed: float, what: str, advice: str) -> None:
    """Refuse at once what would otherwise be killed half way."""
    if needed > 2**25 and needed > (available := available_memory()):
        raise MemoryError(
            f"{what} needs {needed / 1e9:,.2f} GB, and {available / 1e9:,.2f} GB is free. {advice}"
        )
