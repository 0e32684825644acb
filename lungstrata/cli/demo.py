"""``lungstrata demo``"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli.display import show_progress
from lungstrata.cli.habitus import run_fit
from lungstrata.cli.options import Jobs, Out, Seed
from lungstrata.habitus.settings import Settings


class Study(StrEnum):
    HABITUS = "habitus"


def demo(
    study: Annotated[Study, typer.Argument(help="The study to show.")] = Study.HABITUS,
    out: Out = Path("lungstrata-demo"),
    cases: Annotated[int, typer.Option(min=6, max=5000, help="Number of phantoms.")] = 36,
    data_only: Annotated[bool, typer.Option("--data-only", help="Write the cohort, and do not run the study.")] = False,
    jobs: Jobs = None,
    seed: Seed = 0,
) -> None:
    """Generate a synthetic cohort and run a study on it. Nothing is downloaded."""
    from lungstrata.demo.habitus import COVARIATES, write_cohort

    with show_progress() as progress:
        cohort = write_cohort(out / "synthetic-cohort", cases=cases, seed=seed, jobs=jobs, progress=progress)
    print(f"Synthetic cohort: {cohort.resolve()}")
    if not data_only:
        run_fit(cohort, out, Settings(covariates=COVARIATES, seed=seed), jobs)
