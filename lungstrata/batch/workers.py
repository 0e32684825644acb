"""Where calls run: in this process, or in worker processes on this machine."""

import multiprocessing
import os
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Protocol

import joblib
from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

from lungstrata.batch.memory import free_memory_gb
from lungstrata.errors import InputError

Call = Callable[[], Any]

_IDLE_S = 300
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS")


class WorkerDiedError(Exception):
    """The process that had a call ended before the call did."""


class Workers(Protocol):
    def capacity(self) -> int:
        """How many calls to keep under way."""

    def submit(self, call: Call) -> Future: ...

    def result(self, future: Future) -> Any:
        """What a finished call returned. Raises what it raised, or ``WorkerDiedError``."""

    def make_room(self) -> None:
        """Give back what memory the idle workers hold."""

    def abandon(self, future: Future) -> None:
        """Stop a call that is under way, if that can be done."""


def worker_count(jobs: int | None, memory_gb: float | None = None) -> int:
    """``jobs``; by default every core that this process may use, as far as each finds ``memory_gb`` free."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}; give 1 or more")
    if jobs or memory_gb is None:
        return jobs or joblib.cpu_count()
    return max(1, min(joblib.cpu_count(), int(free_memory_gb() / memory_gb)))


class ThisProcess:
    """Makes each call as it is submitted."""

    def capacity(self) -> int:
        return 1

    def submit(self, call: Call) -> Future:
        future: Future = Future()
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
        return future

    def result(self, future: Future) -> Any:
        return future.result()

    def make_room(self) -> None:
        pass

    def abandon(self, future: Future) -> None:
        pass


class _Process:
    """A pool of one, so that its death is known to be its own call's and stops no other. It ends when we do."""

    def __init__(self) -> None:
        self._lifeline = multiprocessing.Pipe(duplex=False)
        threads = {name: os.environ.get(name, "1") for name in _THREAD_LIMITS}
        self.pool = ProcessPoolExecutor(
            1, timeout=_IDLE_S, initializer=_end_with_parent, initargs=self._lifeline[:1], env=threads
        )

    def end(self) -> None:
        self.pool.shutdown(kill_workers=True)


def _end_with_parent(lifeline: Any) -> None:
    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()  # nothing is ever sent
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


_idle: list[_Process] = []
"""Kept from stage to stage, since a new one must load the libraries."""


class Processes:
    """Worker processes on this machine."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._busy: dict[Future, _Process] = {}
        # loky takes the room that a scan needs for a leak, renews the worker between cases, and says so.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")

    def capacity(self) -> int:
        return self._count

    def submit(self, call: Call) -> Future:
        try:
            process = _idle.pop()
            future = process.pool.submit(call)
        except (IndexError, BrokenProcessPool):  # none is idle, or it was killed while idle
            process = _Process()
            future = process.pool.submit(call)
        self._busy[future] = process
        return future

    def result(self, future: Future) -> Any:
        process = self._busy.pop(future)
        if isinstance(future.exception(), BrokenProcessPool):
            process.end()
            raise WorkerDiedError
        _idle.append(process)
        return future.result()

    def make_room(self) -> None:
        while _idle:
            _idle.pop().end()

    def abandon(self, future: Future) -> None:
        self._busy.pop(future).end()
