"""Progress and closing words on the terminal."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from lungstrata.progress import Progress

if TYPE_CHECKING:
    import pandas as pd


@contextmanager
def show_progress() -> Iterator[Progress]:
    """Bars on standard error; or, with ``LUNGSTRATA_PROGRESS=json``, a JSON line a step on standard output."""
    if os.environ.get("LUNGSTRATA_PROGRESS") == "json":
        yield lambda stage, done, total: print(json.dumps({"stage": stage, "done": done, "total": total}), flush=True)
        return
    from rich import progress
    from rich.console import Console

    columns = "{task.description}", progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, progress.TimeRemainingColumn(), console=Console(stderr=True)) as bars:
        tasks: dict[str, progress.TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                tasks[stage] = bars.add_task(stage)
                if not bars.console.is_terminal:  # a log shows the bars only at the end
                    bars.console.print(f"{stage}...")
            bars.update(tasks[stage], completed=done, total=total)

        yield update


def list_excluded(out: Path, excluded: pd.DataFrame | list[tuple[str, str]]) -> None:
    if len(excluded):
        print(f"{len(excluded)} excluded (all are in {out / 'excluded.csv'}):")
        for name, reason in excluded[:10] if isinstance(excluded, list) else excluded.head(10).to_numpy():
            print(f"  {name}: {reason}")


def conclude(out: Path, excluded: pd.DataFrame) -> None:
    list_excluded(out, excluded)
    print(f"Report: {(out / 'report.html').resolve()}")
