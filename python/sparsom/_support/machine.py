"""How many threads and how much memory this process may use."""

import os
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePosixPath

import joblib
import psutil

from sparsom._support import parameters as check

MAX_THREADS = 1024

#: The folder that holds ``proc`` and ``sys``.
_ROOT = Path("/")
# By cgroup version: the file with the limit, and the kinds of use that cannot be reclaimed.
_LIMIT_FILES = {1: "memory.limit_in_bytes", 2: "memory.max"}
_HELD = {1: ("total_rss", "total_shmem"), 2: ("anon", "shmem")}
_USUAL_MOUNTS = ((1, "/", "/sys/fs/cgroup/memory"), (2, "/", "/sys/fs/cgroup"))
#: Version 1 writes a number above this for "no limit".
_UNLIMITED = 2**62


@cache
def _cores(process: int) -> int:
    return int(joblib.cpu_count())


def thread_count(n_threads: int | None) -> int:
    if n_threads is None:
        wanted = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        n_threads = (int(wanted) if wanted.isdecimal() else 0) or _cores(os.getpid())
    return min(check.count("n_threads", n_threads), MAX_THREADS)


def _read(path: Path) -> str:
    """A file that is missing or closed to us counts as empty."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError, ValueError:
        return ""


@cache
def _cgroup_mounts(root: Path) -> tuple[tuple[int, str, str], ...]:
    """For each mount that may limit memory: its version, the group that it shows, and where."""
    mounts = []
    line = r"(?m)^\S+ \S+ \S+ (\S+) (\S+) .* - cgroup(2?) \S* (\S+)$"
    for top, place, is_v2, options in re.findall(line, _read(root / "proc/self/mountinfo")):
        if is_v2 or "memory" in options.split(","):
            mounts.append((2 if is_v2 else 1, _unescaped(top), _unescaped(place)))
    return tuple(mounts) or _USUAL_MOUNTS


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), path)


def _cgroups() -> Iterator[tuple[int, Path, bool]]:
    """This process's cgroups and their ancestors: version, folder, and whether it is the own."""
    groups = {}
    for controllers, path in re.findall(
        r"(?m)^\d+:([^:\n]*):(.*)$", _read(_ROOT / "proc/self/cgroup")
    ):
        if not controllers or "memory" in controllers.split(","):
            groups[1 if controllers else 2] = path
    for version, top, place in _cgroup_mounts(_ROOT):
        # A container's mount shows only the groups from its own down.
        group = PurePosixPath(groups.get(version, top))
        if group.is_relative_to(top) and ".." not in (own := group.relative_to(top)).parts:
            for folder in (own, *own.parents):
                yield version, _ROOT / place.lstrip("/") / folder, folder == own


def _left_in_cgroups() -> Iterator[int]:
    for version, folder, is_own in _cgroups():
        text = _read(folder / _LIMIT_FILES[version]).strip()
        limit = int(text) if text.isdecimal() else _UNLIMITED
        # Statistics are slow to read, but in version 1 they also tell of hidden ancestors.
        if limit >= _UNLIMITED and not (is_own and version == 1):
            continue
        stat = dict(re.findall(r"(?m)^(\w+) (\d+)$", _read(folder / "memory.stat")))
        limit = min(limit, int(stat.get("hierarchical_memory_limit", limit)))
        if held := [int(stat[kind]) for kind in _HELD[version] if kind in stat]:
            yield limit - sum(held)
        elif limit < _UNLIMITED:
            # The group holds at least this process.
            memory = psutil.Process().memory_info()
            yield limit - (memory.rss - getattr(memory, "shared", 0))


def available_memory() -> int:
    """Bytes left under the tightest of the machine, its cgroups and ``ulimit -v``."""
    left = [int(psutil.virtual_memory().available), *_left_in_cgroups()]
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
