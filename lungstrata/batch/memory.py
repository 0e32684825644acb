"""How much memory is free for workers."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file", "active_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file", "total_active_file"),
}
"""By controller (version 2 has no name): the limit, the use, and the parts of that use which can be taken back."""


def free_memory_gb() -> float:
    """What this process and its children can still take."""
    return min([psutil.virtual_memory().available, *free_under_limits(Path("/"))]) / 1e9


def free_under_limits(root: Path) -> Iterator[int]:
    """The bytes that are free under each limit of a Linux container or batch job, which psutil does not see."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, used, *reclaimable = _CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        for level in (own, *own.parents):  # a container sees its own group at the top
            folder = root / "sys/fs/cgroup" / controller / level
            with suppress(OSError, ValueError):  # no such level, or its limit is "max"
                free = int((folder / limit).read_text()) - int((folder / used).read_text())
                yield free + sum(_entry((folder / "memory.stat").read_text(), name) for name in reclaimable)


def _entry(text: str, name: str) -> int:
    if found := re.search(rf"^{name}\s+(\d+)", text, re.MULTILINE):
        return int(found[1])
    raise ValueError(f"no {name}")
