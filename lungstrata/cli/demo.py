"""``lungstrata demo``"""

import importlib
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from lungstrata.cli import ctc, ggn, habitus, parenchyma, parenchyma_scans
from lungstrata.cli.display import show_progress
from lungstrata.cli.options import Jobs, Scheduler, Seed
from lungstrata.habitus.settings import Settings


class Study(StrEnum):
    HABITUS = "habitus"
    PARENCHYMA = "parenchyma"
    GGN = "ggn"
    CTC = "ctc"


def demo(
    study: Annotated[Study, typer.Argument(help="The study to show.")] = Study.HABITUS,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Default: lungstrata-demo/STUDY.")] = None,
    cases: Annotated[int | None, typer.Option(min=6, max=5000, help="Number of phantoms.")] = None,
    data_only: Annotated[bool, typer.Option("--data-only", help="Write the cohort, and do not run the study.")] = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = 0,
) -> None:
    """Generate a synthetic cohort and run a study on it. Nothing is downloaded."""
    source, out = importlib.import_module(f"lungstrata.demo.{study}"), out or Path("lungstrata-demo", study)
    with show_progress() as progress:
        size = {"cases": cases} if cases else {}
        cohort = source.write_cohort(out / "synthetic-cohort", **size, seed=seed, jobs=jobs, progress=progress)
    print(f"Synthetic cohort: {cohort.resolve()}")
    if data_only:
        return
    if study is Study.HABITUS:
        habitus.run_fit(cohort, out, Settings(covariates=source.COVARIATES, seed=seed), jobs)
    elif study is Study.PARENCHYMA:
        parenchyma_scans.classify(cohort, out / "patterns", jobs=jobs)
        parenchyma.stratify(out / "patterns", out / "strata", clinical=cohort, jobs=jobs, seed=seed)
    elif study is Study.GGN:
        ggn.fit(cohort, source.OUTCOME, out, jobs=jobs, seed=seed)
    else:
        ctc.fit(source.OUTCOME, out, cohort, repeats=2, permutations=0, jobs=jobs, seed=seed)
