"""Run one function over many cases, so that a bad case costs only itself."""

import itertools
import multiprocessing
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from lungstrata.batch.cluster import Cluster, on_cluster
from lungstrata.batch.workers import Call, Processes, ThisProcess, WorkerDiedError, Workers, worker_count
from lungstrata.errors import InputError
from lungstrata.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")

CASE_MEMORY_GB = 2.0
"""What a worker is given for a scan."""

_CALL_MEMORY_GB = 0.5
_LOOK_AGAIN_S = 2
_ITK_OUT_OF_MEMORY = ("bad_alloc", "Failed to allocate memory")


@dataclass(frozen=True)
class Failure:
    """Why a case has no result."""

    reason: str


def run_all(
    work: Callable[[Item], Result],
    items: Mapping[str, Item],
    *,
    stage: str,
    jobs: int | None,
    progress: Progress,
    memory_gb: float = CASE_MEMORY_GB,
) -> dict[str, Result | Failure]:
    """``work(item)`` for each item in worker processes, by the items' names and in their order.

    Unless ``jobs`` is given, there are as many workers as cores, or as find ``memory_gb`` free.
    """
    names, count = list(items), worker_count(jobs, memory_gb)
    workers = _workers(jobs, count) if len(names) > 1 else ThisProcess()
    results: dict[str, Result | Failure] = {}
    progress(stage, 0, len(names))
    with closing(_as_completed((partial(_attempt, work, items[name]) for name in names), workers)) as completed:
        for index, result in completed:
            results[names[index]] = result
            progress(stage, len(results), len(names))
    return {name: results[name] for name in names}


def in_parallel(calls: Iterable[tuple[Any, ...]], jobs: int | None) -> Iterator[Any]:
    """The result of each (function, *arguments), in order. Calls are taken from ``calls`` as workers come free.

    This is for the parts of one result, so none may fail.
    """
    count = worker_count(jobs, _CALL_MEMORY_GB)
    workers = _workers(jobs, count) if count > 1 or on_cluster() else ThisProcess()
    early: dict[int, Any] = {}
    due = 0
    with closing(_as_completed(itertools.starmap(partial, calls), workers)) as completed:
        for index, result in completed:
            if isinstance(result, Failure):
                raise InputError(result.reason)
            early[index] = result
            while due in early:
                yield early.pop(due)
                due += 1


def _workers(jobs: int | None, count: int) -> Workers:
    if on_cluster():
        return Cluster(jobs)
    return ThisProcess() if multiprocessing.current_process().daemon else Processes(count)  # a daemon has no children


def _as_completed(calls: Iterable[Call], workers: Workers) -> Generator[tuple[int, Any], None, None]:
    """Each call's place and result.

    A call whose worker died or ran out of memory may have suffered from its neighbours. It is tried once more, alone,
    and only then gives a ``Failure``.
    """
    waiting = enumerate(calls)
    running: dict[Future, tuple[int, Call]] = {}
    suspects: list[tuple[int, Call]] = []
    alone = None
    try:
        while True:
            if suspects and not running:
                workers.make_room()
                alone, call = suspects.pop(0)
                running[workers.submit(call)] = alone, call
            elif not suspects and alone is None:
                for index, call in itertools.islice(waiting, max(workers.capacity() - len(running), 0)):
                    running[workers.submit(call)] = index, call
            if not running:
                return
            for future in wait(running, _LOOK_AGAIN_S, FIRST_COMPLETED).done:
                index, call = running.pop(future)
                try:
                    result = workers.result(future)
                except (WorkerDiedError, MemoryError) as error:
                    if index != alone:
                        suspects.append((index, call))
                        continue
                    fate = "ran out of memory" if isinstance(error, MemoryError) else "crashed or ran out of memory"
                    result = Failure(f"the worker {fate}, also when it worked alone; run again with more memory")
                alone = None
                yield index, result
    finally:
        for future in running:
            workers.abandon(future)


def _attempt(work: Callable[[Item], Result], item: Item) -> Result | Failure:
    try:
        return work(item)
    except (OSError, ImportError):
        raise  # the machine's fault, not the case's: excluding the case would change the study
    except Exception as error:
        if isinstance(error, MemoryError) or any(words in str(error) for words in _ITK_OUT_OF_MEMORY):
            raise MemoryError from None
        if isinstance(error, InputError):
            return Failure(str(error))
        return Failure(f"unexpected {type(error).__name__}: {error}; please report this")
