"""Run one function over many cases, so that a bad case costs only itself."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeVar

import joblib
from joblib.externals.loky import BrokenProcessPool

from lungstrata.errors import InputError
from lungstrata.progress import Progress

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Failure:
    """Why a case has no result."""

    reason: str


def worker_count(jobs: int | None) -> int:
    """``jobs``, or by default every core that this process may use."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs is {jobs}; give 1 or more")
    return jobs or joblib.cpu_count()


def run_all(
    work: Callable[[Item], Result], items: Mapping[str, Item], *, stage: str, jobs: int | None, progress: Progress
) -> dict[str, Result | Failure]:
    """``work(item)`` for each item in worker processes, by the items' names and in their order."""
    results: dict[str, Result | Failure] = {}
    progress(stage, 0, len(items))
    # joblib takes the room that a scan needs for a leak, renews the worker between cases, and says so.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    parallel = joblib.Parallel(worker_count(jobs) if len(items) > 1 else 1, return_as="generator_unordered")
    try:
        for name, result in parallel(joblib.delayed(_attempt)(work, name, item) for name, item in items.items()):
            results[name] = result
            progress(stage, len(results), len(items))
    except BrokenProcessPool:
        raise InputError(
            "a worker process was killed, most likely for lack of memory; run again with fewer --jobs, "
            "and finished cases will be reused"
        ) from None
    return {name: results[name] for name in items}


def _attempt(work: Callable[[Item], Result], name: str, item: Item) -> tuple[str, Result | Failure]:
    try:
        return name, work(item)
    except InputError as error:
        return name, Failure(str(error))
    except (OSError, MemoryError, ImportError):
        raise  # the machine's fault, not the case's: excluding the case would change the study
    except Exception as error:
        return name, Failure(f"unexpected {type(error).__name__}: {error}; please report this")
