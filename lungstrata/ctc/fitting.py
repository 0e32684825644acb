"""The CTC study from tables to report."""

from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path

from lungstrata.ctc.dataset import Dataset, read_dataset
from lungstrata.ctc.evaluation import cross_validate, permutation_test
from lungstrata.ctc.paper import run_protocol
from lungstrata.ctc.reporting import cautions, write_report
from lungstrata.ctc.search import Search
from lungstrata.ctc.settings import Settings
from lungstrata.ctc.study import Study
from lungstrata.io.results import Results, result_folder, write_json
from lungstrata.multiblock.residuals import as_block
from lungstrata.progress import Progress, silent
from lungstrata.report import Report

OUTPUTS = (
    *("model.json", "metrics.json", "report.html", "comparison.csv", "table3.csv", "selected_features.csv"),
    *("stability.csv", "held_out_scores.csv", "excluded.csv", "presence.csv", "columns_left_out.csv", "blocks.csv"),
)


def fit(
    blocks: Mapping[str, str | Path],
    outcomes: str | Path,
    outcome: str,
    out: str | Path,
    settings: Settings | None = None,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Search the blocks for a model of the outcome, and write it, its held-out AUC and the report into ``out``.

    Args:
        blocks: The table of each block, by its name. All tables are joined by their ``id`` column.
        outcomes: The table that has the outcome.
        outcome: Its column.
        out: The result folder.
        settings: The study's choices.
        jobs: Processes at work at once; by default one a core, if memory allows.
        progress: Told of each step.
    """
    settings = settings or Settings()
    data = read_dataset(blocks, outcomes, outcome, settings)
    record = {
        "blocks": {name: block.table.path for name, block in data.blocks.items()},
        "outcomes": Path(outcomes).resolve(),
        "outcome": asdict(data.outcome),
        **asdict(settings),
    }
    with result_folder(Path(out), "ctc fit", record, OUTPUTS) as results:
        return fit_into(results, data, settings, jobs=jobs, progress=progress)


def fit_into(
    results: Results,
    data: Dataset,
    settings: Settings,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
    add_to_report: Callable[[Report], None] | None = None,
) -> Study:
    """``fit`` within an open result folder. ``add_to_report`` may add parts, which go before the methods."""
    search = Search({name: as_block(block.values) for name, block in data.blocks.items()}, data.patients, settings)
    nested = cross_validate(search, data.y, compare=True, jobs=jobs, progress=progress)
    test = paper = None
    if settings.permutations:
        test = permutation_test(search, data.y, nested.scores, jobs=jobs, progress=progress)
    if settings.paper_protocol:
        paper = run_protocol(search, data.y, jobs=jobs, progress=progress)
    study = Study(data, settings, search.contenders, nested, test, paper)
    progress("Report", 0, 1)
    study.model.write(results.path("model.json"))
    write_json(study.metrics | {"cautions": list(cautions(study))}, results.path("metrics.json"))
    write_report(study, results, add_to_report)
    progress("Report", 1, 1)
    return study
