"""Folders of finished work, named by everything that went into it."""

import functools
import hashlib
import json
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import lungstrata
from lungstrata.io.paths import digest
from lungstrata.io.whole import require_whole


@functools.cache
def _code_digests() -> list[str]:
    return [digest(file) for file in sorted(Path(lungstrata.__file__).parent.rglob("*.py"))]


def fingerprint(*inputs: object) -> str:
    """A name for the result of this very code on these inputs, which must be JSON values."""
    return hashlib.sha256(json.dumps([_code_digests(), inputs], sort_keys=True).encode()).hexdigest()[:20]


def cached(slot: Path, key: str, compute: Callable[[Path], object]) -> Path:
    """The folder ``slot / key``, which ``compute`` fills unless it is there already.

    The folder appears whole or not at all, also if a worker of a killed run is still filling the same slot. A slot
    keeps one result, so the cache does not grow with reruns.
    """
    done = slot / key
    if done.is_dir():
        return done
    slot.mkdir(parents=True, exist_ok=True)
    outdated, partial = [path for path in slot.iterdir() if path != done], _scratch(slot)
    try:
        partial.mkdir()
        compute(partial)
        require_whole(partial)
        partial.rename(done)
    except Exception:
        if not done.is_dir():  # otherwise another worker got there first
            raise
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    for path in outdated:
        with suppress(OSError):
            shutil.rmtree(path.rename(_scratch(slot)))  # half a folder must not keep a key's name
    return done


def _scratch(slot: Path) -> Path:
    return slot / f"partial-{secrets.token_hex(4)}"
