"""Run calls on a Dask cluster."""

from __future__ import annotations

import functools
import io
import logging
import os
import pickle
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from lungstrata.batch.cache import fingerprint
from lungstrata.batch.workers import Call, WorkerDiedError
from lungstrata.errors import InputError
from lungstrata.io.results import run_marks, versions

_client: ContextVar[Any] = ContextVar("client", default=None)
_one_call_a_process = threading.Lock()


@contextmanager
def use_scheduler(scheduler: Any) -> Iterator[None]:
    """Within this block, studies hand their cases, distance tiles and permutations to Dask.

    Args:
        scheduler: An address such as ``tcp://10.0.0.5:8786``, or a cluster object such as a ``SLURMCluster``.
    """
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask; install it with: pip install "lungstrata[cluster]"') from None
    remedy = "give the address that `dask scheduler` prints, as in tcp://10.0.0.5:8786"
    if not scheduler:  # Dask would start a cluster of its own
        raise InputError(f"the scheduler's address is empty; {remedy}")
    try:
        client = Client(scheduler, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the Dask scheduler {scheduler} cannot be reached ({error}); {remedy}") from None
    token = _client.set(client)
    try:
        yield
    finally:
        _client.reset(token)
        client.close()


def on_cluster() -> bool:
    return _client.get() is not None


class Cluster:
    """The workers of the scheduler in use, of which at most ``jobs`` are kept busy."""

    def __init__(self, jobs: int | None) -> None:
        self._client, self._jobs = _client.get(), jobs
        self._executor = self._client.get_executor(pure=False)
        self._say = functools.cache(logging.getLogger(__name__).warning)

    def capacity(self) -> int:
        """Two calls a worker: none waits for its next, and an adaptive cluster sees a reason to grow."""
        with self._connected():
            threads = self._client.nthreads()
        if not threads:
            self._say("The Dask scheduler has no workers; waiting for some.")
        elif max(threads.values()) > 1:
            self._say("Each Dask worker takes one case at a time; start more of them, with --nthreads 1.")
        return self._jobs or 2 * max(len(threads), 1)

    def submit(self, call: Call) -> Future:
        with self._connected():
            return self._executor.submit(_opener(), installed(), *_pack(call))

    def result(self, future: Future) -> Any:
        from distributed import KilledWorker

        if future.cancelled():
            raise self._lost()
        if isinstance(error := future.exception(), KilledWorker):
            raise WorkerDiedError
        if isinstance(error, ImportError):
            raise InputError(str(error))
        return future.result()

    def make_room(self) -> None:
        pass

    def abandon(self, future: Future) -> None:
        future.cancel()

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._lost()
        try:
            yield
        except (OSError, CancelledError):
            raise self._lost() from None

    def _lost(self) -> InputError:
        return InputError("the Dask scheduler was lost; start it and run again, and finished cases will be reused")


@functools.cache
def installed() -> dict[str, str]:
    """What must be the same on every worker, for results to be those of a local run."""
    found = versions()
    return found | {"python": found["python"].rpartition(".")[0], "LungStrata's code": fingerprint()}


def _pack(call: Call) -> tuple[list[str], bytes]:
    """The files that a call names and that exist here, and the call as bytes, which the scheduler need not read."""
    import cloudpickle

    paths: set[Path] = set()

    class Pickler(cloudpickle.Pickler):
        def persistent_id(self, value: object) -> None:
            """Pickle shows every value here, however deep in the call it lies."""
            if isinstance(value, Path) or (isinstance(value, str) and os.path.isabs(value)):  # noqa: PTH117 (faster)
                paths.add(Path(value))

    packed = io.BytesIO()
    Pickler(packed).dump(call)
    folders = {parent for path in paths for parent in (path, *path.parents)}
    marks = [mark for folder in folders for mark in run_marks(folder)]
    return [str(path) for path in (*marks, *sorted(paths)) if _visible(path)], packed.getvalue()


def _visible(path: Path) -> bool:
    try:
        return path.exists()
    except (OSError, ValueError):
        return False


def _opener() -> Callable[..., Any]:
    """A nested function travels as code, so it runs even where LungStrata is missing or has another version."""

    def lungstrata_task(wanted: dict[str, str], paths: list[str], packed: bytes) -> Any:
        from distributed import get_worker

        worker = f"the Dask worker {get_worker().address}"
        remedy = "install the same versions for the workers as here, and start them again"
        try:
            from lungstrata.batch import cluster

            found = cluster.installed()
        except ImportError as error:
            raise ImportError(f"{worker} lacks LungStrata {wanted['lungstrata']} ({error}); {remedy}") from None
        for name, version in wanted.items():
            if found.get(name) != version:
                raise ImportError(f"{worker} has {name} {found.get(name)}, and this run {version}; {remedy}")
        return cluster.run_packed(worker, paths, packed)

    return lungstrata_task


def run_packed(worker: str, paths: list[str], packed: bytes) -> Any:
    """On a worker. A file that only the worker misses must stop the run: it is no reason to exclude a case."""
    for path in paths:
        if not _visible(Path(path)):
            raise InputError(
                f"{worker} does not see {path}; keep the scans and the output folder on a file system that all "
                "machines share, under the same path"
            )
    with _one_call_a_process:  # Matplotlib and PyRadiomics are not made for threads
        return pickle.loads(packed)()
