"""``lungstrata ctc``"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lungstrata import ctc
from lungstrata.cli.ctc_scans import COHORT_HELP, Carry, CtParams, PetParams, Without, imaging_of
from lungstrata.cli.display import conclude, list_excluded, show_progress
from lungstrata.cli.options import Columns, Jobs, Out, Scheduler, Seed, Segment, parse_columns
from lungstrata.ctc.settings import PAPER_BLOCKS, Settings
from lungstrata.errors import InputError

if TYPE_CHECKING:
    from lungstrata.ctc.prediction import Prediction
    from lungstrata.ctc.study import Study

app = typer.Typer(no_args_is_help=True, help="Multi-block PET/CT models of circulating tumour cells or other outcomes.")

Blocks = Annotated[
    list[str] | None,
    typer.Option(
        "--block",
        metavar="NAME=TABLE",
        help=f"A table of features with an id column. Repeatable. The paper's names are {', '.join(PAPER_BLOCKS)}.",
    ),
]


Cohort = Annotated[Path | None, typer.Argument(help=f"{COHORT_HELP} Or give --block.")]


def _require_cohort(cohort: Path | None, *about_scans: object) -> None:
    if not cohort and any(about_scans):
        raise InputError("an option that is about scans was given with ready tables; leave it out, or give a cohort")


def parse_blocks(pairs: list[str] | None) -> dict[str, Path]:
    blocks = {}
    for pair in pairs or ():
        name, _, table = (part.strip() for part in pair.partition("="))
        if not name or not table:
            raise InputError(f"--block {pair}: write a name, =, and a table, as in --block ct_pre=ct.csv")
        if name in blocks:
            raise InputError(f"--block {name} is given twice; give each block its own name")
        blocks[name] = Path(table).expanduser()
    return blocks


@app.command()
def fit(
    outcome: Annotated[str, typer.Option(help="The outcome's column: two classes, or a CTC count such as ctc_pre.")],
    out: Out,
    cohort: Cohort = None,
    blocks: Blocks = None,
    outcomes: Annotated[Path | None, typer.Option(help="Table with id and the outcome. Default: the cohort.")] = None,
    threshold: Annotated[
        float | None, typer.Option(help="Positive from this value up. Default for CTCs/mL: 5 pre, 1.3 post.")
    ] = None,
    positive: Annotated[str | None, typer.Option(help="The outcome's positive value, against all others.")] = None,
    timing: Annotated[
        str | None,
        typer.Option(metavar="pre|post", help="Is the outcome from before or after treatment? Default: by its name."),
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="A column that must not be a predictor. Repeatable.")
    ] = None,
    permutations: Annotated[
        int, typer.Option(help="The most shuffles for the p-value; 0 for no p-value.")
    ] = Settings.permutations,
    paper_protocol: Annotated[
        bool, typer.Option("--paper-protocol", help="Also give the paper's training AUC, beside the held-out one.")
    ] = False,
    folds: Annotated[int, typer.Option(help="Folds of the cross-validations.")] = Settings.folds,
    repeats: Annotated[int, typer.Option(help="Repeats of the outer cross-validation.")] = Settings.repeats,
    inner_repeats: Annotated[int, typer.Option(help="Repeats of the inner one.")] = Settings.inner_repeats,
    components: Annotated[int, typer.Option(help="The most components.")] = Settings.components,
    most_features: Annotated[
        int, typer.Option(help="The most features that a component keeps of a block.")
    ] = Settings.most_features,
    distance: Annotated[
        str, typer.Option(metavar="max|centroid|mahalanobis", help="How tuning turns components into classes.")
    ] = Settings.distance,
    segment: Segment = None,
    carry: Carry = False,
    without: Without = None,
    ct_params: CtParams = None,
    pet_params: PetParams = None,
    columns: Columns = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    seed: Seed = Settings.seed,
) -> None:
    """Search all pairs of blocks for a model, and measure its AUC on held-out patients."""
    settings = Settings(
        threshold=threshold,
        positive=positive,
        timing=timing,
        exclude=exclude or (),
        columns=parse_columns(columns),
        folds=folds,
        repeats=repeats,
        inner_repeats=inner_repeats,
        components=components,
        most_features=most_features,
        distance=distance,
        permutations=permutations,
        paper_protocol=paper_protocol,
        seed=seed,
    )
    tables = parse_blocks(blocks)
    _require_cohort(cohort, segment, carry, without, ct_params, pet_params)
    with show_progress() as progress:
        if cohort:
            imaging = imaging_of(segment, carry, without, ct_params, pet_params)
            study = ctc.fit_scans(
                cohort,
                outcome,
                out,
                settings,
                imaging,
                outcomes=outcomes,
                more_blocks=tables,
                jobs=jobs,
                progress=progress,
            )
        elif outcomes:
            study = ctc.fit(tables, outcomes, outcome, out, settings, jobs=jobs, progress=progress)
        else:
            raise InputError("there is no table of outcomes; give --outcomes with your blocks, or a cohort of scans")
    print_study(study, out)


def print_study(study: "Study", out: Path) -> None:
    from lungstrata.ctc.reporting import cautions, headline

    metrics, outcome = study.metrics, study.data.outcome
    print(f"{outcome.column} is {outcome.positive} in {metrics['positives']} of {metrics['n']}.")
    print(headline(study))
    if "paper_protocol" in metrics:
        print(f"Training AUC by the paper's protocol, not held out: {metrics['paper_protocol']['training_auc']:.2f}.")
    print(f"Model: {study.nested.final.candidate}; features: {len(study.selected)}.")
    for caution in cautions(study):
        print(f"Caution: {caution}")
    conclude(out, study.data.excluded)


@app.command()
def predict(
    model: Annotated[Path, typer.Argument(help="Result folder of `ctc fit`, or the model.json in it.")],
    out: Out,
    cohort: Cohort = None,
    blocks: Blocks = None,
    segment: Segment = None,
    carry: Carry = False,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Score patients who lack one of the model's blocks from the other.")
    ] = False,
    columns: Columns = None,
) -> None:
    """Score new patients, and say what each feature contributes."""
    tables, names = parse_blocks(blocks), parse_columns(columns)
    _require_cohort(cohort, segment, carry)
    if cohort:
        with show_progress() as progress:
            result = ctc.predict_scans(
                model,
                cohort,
                out,
                segment=segment,
                carry=carry,
                more_blocks=tables,
                columns=names,
                partial=partial,
                jobs=jobs,
                progress=progress,
            )
    else:
        result = ctc.predict(model, tables, out, columns=names, partial=partial)
    print_prediction(result, out)


def print_prediction(result: "Prediction", out: Path) -> None:
    model, table = result.model, result.predictions
    for row in table.head(10).itertuples():
        note = f" ({row.note})" if row.note else ""
        print(f"{row.id}: score {row.score:.2f}, {model.outcome.column} {row.prediction}{note}")
    print(f"{len(table)} scored, {table['positive'].sum()} above {model.prevalence:.2f}: {out / 'predictions.csv'}")
    print("The model's held-out AUC was {:.2f} (95% CI {:.2f}–{:.2f}).".format(model.auc, *model.auc_ci))
    if not model.beats_chance:
        print("Caution: the model was not shown to do better than chance.")
    list_excluded(out, result.excluded)
