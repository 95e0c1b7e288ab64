"""How much of the host's memory a job may count on."""

import ctypes
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ASSUMED = 2**33  # bytes, on a system that does not tell
_OWN_GROUPS = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def host_share() -> int:
    """Bytes: half of the machine's memory, or of the limit that Docker or Slurm has set."""
    total = _ASSUMED
    if hasattr(os, "sysconf"):
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([total, *_group_limits()]) // 2


def _group_limits() -> Iterator[int]:
    """The limits of this process's control groups, and of those above them, in either version."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controllers, name = line.split(":", 2)
        group = Path(name.lstrip("/"))
        for level in (group, *group.parents):
            for file in ("memory.max", "memory.limit_in_bytes"):
                with suppress(OSError, ValueError):  # no such file, or "max"
                    yield int((_GROUPS / controllers / level / file).read_text())


def keep_freed_memory() -> None:
    """Have glibc reuse the memory of freed tensors, where it would return it and fault it in anew.

    A step's temporaries are megabytes each, and the page faults can cost more than the arithmetic.
    It changes the whole process, so commands call this and the library never does.
    """
    if "CS_GNU_LIBC_VERSION" in getattr(os, "confstr_names", ()):
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 2**25)  # the most that it accepts
        mallopt(trim_threshold, 2**29)
