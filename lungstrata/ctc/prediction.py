"""Score new patients with a saved model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.ctc.features import by_lesion, encode, patients_of, read_tables
from lungstrata.ctc.model import BlockModel, Model
from lungstrata.errors import InputError
from lungstrata.io.csv_output import write_table
from lungstrata.io.data_table import DataTable, require_same_extraction
from lungstrata.io.results import Results, result_folder

OUTPUTS = ("predictions.csv", "contributions.csv", "excluded.csv")

_FAR_SD = 6


@dataclass(frozen=True, eq=False)
class Prediction:
    """The model, and the tables that are written."""

    model: Model
    predictions: pd.DataFrame
    contributions: pd.DataFrame
    excluded: pd.DataFrame


def predict(
    model: str | Path | Model,
    blocks: Mapping[str, str | Path],
    out: str | Path,
    *,
    columns: Mapping[str, str] | None = None,
    partial: bool = False,
) -> Prediction:
    """Write ``predictions.csv`` and ``contributions.csv`` into ``out``.

    Args:
        model: The result folder of ``ctc fit``, its ``model.json``, or the model.
        blocks: The table of each block. Those that the model does not use are not read.
        out: The result folder.
        columns: The tables' own name for ``id``.
        partial: Score a patient who lacks one of the model's blocks from the other. The model's AUC does not hold then.
    """
    record = {
        "model": None if isinstance(model, Model) else Path(model).resolve(),
        "blocks": {name: Path(path).resolve() for name, path in blocks.items()},
        "columns": columns,
        "partial": partial,
    }
    model = model if isinstance(model, Model) else Model.read(model)
    with result_folder(Path(out), "ctc predict", record, OUTPUTS) as results:
        return predict_into(results, model, blocks, columns=columns, partial=partial)


def predict_into(
    results: Results,
    model: Model,
    blocks: Mapping[str, str | Path],
    *,
    columns: Mapping[str, str] | None = None,
    partial: bool = False,
    failed: Mapping[str, str] | None = None,
) -> Prediction:
    """``predict`` within an open result folder. ``failed`` gives the reasons of ids that are known to be missing."""
    names = [name for name in model.blocks if name in blocks]
    if not names or (len(names) < len(model.blocks) and not partial):
        absent = next(name for name in model.blocks if name not in names)
        raise InputError(
            f"the model uses {' and '.join(model.blocks)}, and there is no block {absent}; add --block {absent}=TABLE"
            + ", or --partial to do without it" * bool(names)
        )
    tables = read_tables([blocks[name] for name in names], columns or {})
    patients = patients_of(tables)
    frames = {name: by_lesion(table.values, patients) for name, table in zip(names, tables, strict=True)}
    terms = pd.concat(
        [_terms(name, model.blocks[name], frames[name], table) for name, table in zip(names, tables, strict=True)]
    )
    terms = terms[terms.groupby(["id", "block"])["value"].transform("count") > 0]
    having = terms.groupby("id")["block"].unique()

    failed, rows, excluded = failed or {}, {}, []
    for name in sorted(set(failed).union(*(frame.index for frame in frames.values()))):
        lacking = [block for block in model.blocks if block not in having.get(name, ())]
        reason = f"none of the model's features in {', '.join(lacking)}"
        if len(lacking) == len(model.blocks) or (lacking and not partial):
            excluded.append((name, failed.get(name, reason)))
        else:
            rows[name] = [reason] * bool(lacking)
    if not rows:
        raise InputError("nobody can be scored ({}: {}); check the ids and the values".format(*excluded[0]))

    terms = terms[terms["id"].isin(list(rows))].sort_values("id", kind="stable", ignore_index=True)
    terms["contribution"] /= terms["id"].map(having.map(len))
    for name, note in _notes(terms):
        rows[name].append(note)
    for block, table in zip(names, tables, strict=True):
        if (usual := model.blocks[block].contour_origin) and table.contour_origins is not None:
            for name, origin in table.contour_origins.items():
                if origin != usual and name in rows:
                    rows[name].append(f"the contour of {block} is {origin}, but the model's were mostly {usual}")
    above = terms.groupby("id")["contribution"].sum().loc[list(rows)].to_numpy()
    predictions = pd.DataFrame(
        {
            "id": list(rows),
            "score": model.prevalence + above,
            "threshold": model.prevalence,
            "positive": (above > 0).astype(int),
            "prediction": np.where(above > 0, model.outcome.positive, model.outcome.negative),
            "note": ["; ".join(notes) for notes in rows.values()],
        }
    )
    if model.synthetic or any(table.synthetic for table in tables):
        predictions["synthetic"] = 1
    result = Prediction(model, predictions, terms, pd.DataFrame(excluded, columns=["id", "reason"]))
    for file, table in zip(OUTPUTS, (predictions, terms, result.excluded), strict=True):
        write_table(table, results.path(file))
    return result


def _terms(name: str, block: BlockModel, values: pd.DataFrame, table: DataTable) -> pd.DataFrame:
    """A row for each id and feature, with what it adds to its block's score."""
    require_same_extraction(block.extraction, table)
    numbers = encode(values, [term.feature for term in block.terms], table.path)
    return pd.concat(
        pd.DataFrame(
            {
                "id": values.index,
                "block": name,
                "feature": term.feature.name,
                "value": value,
                "z": (value - term.mean) / term.sd,
                "contribution": np.nan_to_num(value - term.mean) * term.coefficient,
            }
        )
        for term, value in zip(block.terms, numbers.T, strict=True)
    ).reset_index(drop=True)


def _notes(terms: pd.DataFrame) -> Iterator[tuple[str, str]]:
    for row in terms[terms["value"].isna()].itertuples():
        yield row.id, f"{row.feature} of {row.block} is missing or unknown, and counts as the training mean"
    for row in terms[terms["z"].abs() > _FAR_SD].itertuples():
        yield row.id, f"{row.feature} of {row.block} is {abs(row.z):.0f} SD from the training mean"
