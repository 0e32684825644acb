"""Write a synthetic cohort, case by case."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from lungstrata.batch import Failure, run_all
from lungstrata.io.csv_output import write_rows
from lungstrata.io.results import result_folder
from lungstrata.progress import Progress

WriteCase = Callable[[int, str, Path], dict[str, Any]]
"""From a case's number, its id and the folder for its files, to its columns."""


def write_synthetic(
    folder: Path, write_case: WriteCase, *, cases: int, seed: int, jobs: int | None, progress: Progress
) -> Path:
    """Returns the path of ``cohort.csv``, in which every row is marked as synthetic."""
    with result_folder(folder, "demo", {"synthetic": True, "cases": cases, "seed": seed}) as results:
        names = [f"synthetic-{number + 1:03}" for number in range(cases)]
        work = partial(_write, write_case, results.path("cohort.csv").parent)
        items = {name: (number, name) for number, name in enumerate(names)}
        rows = []
        for name, row in run_all(work, items, stage="Drawing phantoms", jobs=jobs, progress=progress).items():
            if isinstance(row, Failure):
                raise RuntimeError(row.reason)
            rows.append({"id": name, **row, "synthetic": "yes"})
        write_rows(rows, results.path("cohort.csv"))
    return folder / "cohort.csv"


def _write(write_case: WriteCase, folder: Path, item: tuple[int, str]) -> dict[str, Any]:
    return write_case(*item, folder)
