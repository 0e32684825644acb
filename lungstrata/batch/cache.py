"""Folders of finished work, named by everything that went into it."""

import functools
import hashlib
import json
import shutil
from collections.abc import Callable
from pathlib import Path

import lungstrata
from lungstrata.io.paths import digest


@functools.cache
def _code_digests() -> list[str]:
    return [digest(file) for file in sorted(Path(lungstrata.__file__).parent.rglob("*.py"))]


def fingerprint(*inputs: object) -> str:
    """A name for the result of this very code on these inputs, which must be JSON values."""
    return hashlib.sha256(json.dumps([_code_digests(), inputs], sort_keys=True).encode()).hexdigest()[:20]


def cached(slot: Path, key: str, compute: Callable[[Path], object]) -> Path:
    """The folder ``slot / key``, which ``compute`` fills unless it is there already.

    The folder appears whole or not at all. A slot keeps one result, so the cache does not grow with reruns.
    """
    done = slot / key
    if not done.is_dir():
        shutil.rmtree(slot, ignore_errors=True)
        partial = slot / "partial"
        partial.mkdir(parents=True)
        compute(partial)
        partial.rename(done)
    return done
