"""Blocks and outcomes joined by id, without anything that would give the outcome away."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from lungstrata.ctc.features import Feature, by_lesion, encode, features_of, patients_of, read_tables
from lungstrata.ctc.outcome import Outcome, dichotomise
from lungstrata.ctc.settings import PAPER_BLOCKS, Settings, names_ctcs, timing_of
from lungstrata.errors import InputError
from lungstrata.io.data_table import DataTable
from lungstrata.io.tables import column_key

MOST_BLOCKS = 12
MOST_LEVELS = 20
LEAST_IN_CLASS = 5

_UNINFORMATIVE = "has one value or none"


@dataclass(frozen=True, eq=False)
class Block:
    """A table, and the ``values`` (rows, features) that it gives for the ids in use."""

    table: DataTable
    features: list[Feature]
    values: np.ndarray


@dataclass(frozen=True, eq=False)
class Dataset:
    """What is modelled. Every array is in the order of ``ids``.

    Attributes:
        y: 1 for a positive row and 0 for a negative one.
        patients: Each row's patient, numbered from 0.
        excluded: The ``id`` and ``reason`` of each row that some table has and that is not used.
        presence: For every ``id``, whether each block and the outcome have it.
        left_out: The ``block``, ``column`` and ``reason`` of each column that is no predictor.
        cautions: What the reader should check.
    """

    ids: pd.Index
    blocks: dict[str, Block]
    outcome: Outcome
    y: np.ndarray
    patients: np.ndarray
    excluded: pd.DataFrame
    presence: pd.DataFrame
    left_out: pd.DataFrame
    cautions: list[str]
    synthetic: bool


def read_dataset(
    blocks: Mapping[str, str | Path],
    outcomes: str | Path,
    outcome: str,
    settings: Settings,
    failed: Mapping[str, str] | None = None,
    withheld: Sequence[str] = (),
) -> Dataset:
    """Join the tables. Only ids with an outcome and every block are used, so that all models meet the same patients.

    ``failed`` gives the reasons of ids that are known to be missing, such as those whose scans could not be read.
    ``withheld`` names the outcomes that were kept out of the clinical block when it was built.
    """
    names = _ordered(blocks)
    *tables, outcome_table = read_tables([*(blocks[name] for name in names), outcomes], settings.columns)
    defined, positive = dichotomise(outcome_table, outcome, settings)
    if defined.timing == "pre" and (late := [name for name in names if timing_of(name) == "post"]):
        raise InputError(
            f"the outcome {defined.column!r} is from before treatment, so it cannot be predicted from "
            f"{', '.join(late)}; give only pre-treatment blocks, or --timing post if it is from after"
        )
    for column in settings.exclude:
        if column_key(column) not in map(column_key, chain(withheld, *(table.values for table in tables))):
            raise InputError(f"--exclude {column}: no block has such a column; check its name")

    patients = patients_of([*tables, outcome_table])
    known = pd.DataFrame({"value": outcome_table.values[defined.column], "positive": positive})
    known, frames = by_lesion(known, patients), {}
    left_out = [("clinical", column, _bar(column, defined, settings)) for column in withheld]
    for name, table in zip(names, tables, strict=True):
        barred = {column: reason for column in table.values if (reason := _bar(column, defined, settings))}
        left_out += [(name, *entry) for entry in barred.items()]
        frames[name] = by_lesion(table.values.drop(columns=list(barred)), patients)
        if frames[name].empty:
            raise InputError(f"{table.path}: no column is left to predict from; leave the block {name} out")
    presence, excluded = _join(frames, known["value"], failed or {})
    ids = presence.index.difference(excluded["id"])
    y = known.loc[ids, "positive"].to_numpy(int)
    # An id without a patient is a patient of its own.
    members = np.unique([patients.get(name, name) for name in ids], return_inverse=True)[1]
    _require_enough(y, members, defined, excluded, settings)

    used = {}
    for (name, frame), table in zip(frames.items(), tables, strict=True):
        frame = frame.loc[ids]
        unfit = dict(_unfit(frame, known.loc[ids, "value"], y))
        left_out += [(name, *entry) for entry in unfit.items()]
        features = [feature for column in frame if column not in unfit for feature in features_of(frame[column])]
        if not features:
            column, reason = next(iter(unfit.items()))
            raise InputError(f"{table.path}: no column can predict ({column!r} {reason}); leave the block {name} out")
        used[name] = Block(table, features, encode(frame, features, table.path))
    columns = pd.DataFrame(left_out, columns=["block", "column", "reason"])
    cautions = list(_cautions(ids, used, outcome_table, columns))
    synthetic = any(table.synthetic for table in (*tables, outcome_table))
    return Dataset(ids, used, defined, y, members, excluded, presence.reset_index(), columns, cautions, synthetic)


def _ordered(blocks: Mapping[str, str | Path]) -> list[str]:
    """The paper's blocks first. The order of a pair matters a little to a fit, so it is not left to the caller."""
    if not 1 <= len(blocks) <= MOST_BLOCKS:
        raise InputError(f"there are {len(blocks)} blocks; give 1 to {MOST_BLOCKS}, as in --block ct_pre=ct.csv")
    for name in blocks:
        if name in ("", "id", "outcome"):
            raise InputError(f"a block cannot be called {name!r}; give it another name")
    return [name for name in PAPER_BLOCKS if name in blocks] + sorted(set(blocks) - set(PAPER_BLOCKS))


def _bar(column: str, outcome: Outcome, settings: Settings) -> str | None:
    """Why a column of this name may not predict the outcome."""
    key = column_key(column)
    if key == column_key(outcome.column):
        return "is the outcome"
    if names_ctcs(column) or key in ("time", "event"):
        return "is an outcome"
    if outcome.timing == "pre" and timing_of(column) == "post":
        return "is from after treatment"
    return "was excluded on request" if key in map(column_key, settings.exclude) else None


def _join(
    frames: Mapping[str, pd.DataFrame], outcome: pd.Series, failed: Mapping[str, str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    having = {name: frame.notna().any(axis=1) for name, frame in frames.items()} | {"outcome": outcome.notna()}
    ids = pd.Index(sorted(set(failed).union(*(each.index for each in having.values()))), name="id")
    presence = pd.DataFrame({name: each.reindex(ids, fill_value=False) for name, each in having.items()})
    excluded = []
    for name, row in presence[~presence.all(axis=1)].iterrows():
        lacking = ", ".join(block for block in frames if not row[block])
        reasons = [f"missing from {lacking}"] * bool(lacking) + ["no outcome"] * (not row["outcome"])
        excluded.append((name, "; ".join([*reasons, failed[name]] if name in failed else reasons)))
    if len(excluded) == len(ids):
        examples = "; ".join(f"{name} has {', '.join(each.index[each][:3])}" for name, each in having.items())
        raise InputError(f"no id is in every table ({examples}); write the ids alike in all")
    return presence, pd.DataFrame(excluded, columns=["id", "reason"])


def _require_enough(
    y: np.ndarray, patients: np.ndarray, outcome: Outcome, excluded: pd.DataFrame, settings: Settings
) -> None:
    for label, name in enumerate((outcome.negative, outcome.positive)):
        count, least = len(np.unique(patients[y == label])), max(settings.folds, LEAST_IN_CLASS)
        if count < least:
            remedy = f"give --folds {count}, or add patients" if count >= LEAST_IN_CLASS else "add patients"
            lost = " ({} excluded, such as {}: {})".format(len(excluded), *excluded.iloc[0]) if len(excluded) else ""
            raise InputError(
                f"{outcome.column} is {name} in only {count} of {patients.max() + 1} patients{lost}, and nested "
                f"cross-validation with {settings.folds} folds needs {least}; {remedy}"
            )


def _unfit(frame: pd.DataFrame, outcome: pd.Series, y: np.ndarray) -> Iterator[tuple[str, str]]:
    """The columns whose values rule them out, and why."""
    # Ranks in order of appearance are the same for two columns if one is the other with its values renamed.
    patterns, ranks = (pd.factorize(outcome)[0], y), outcome.rank(method="dense").to_numpy()
    for column, cells in frame.items():
        codes, levels = pd.factorize(cells.to_numpy())
        given = codes >= 0
        if len(levels) < 2:
            yield column, _UNINFORMATIVE
        elif cells.dtype != float and len(levels) > min(MOST_LEVELS, len(cells) / 2):
            yield column, f"is text with {len(levels)} different values"
        elif given.sum() < max(2 * LEAST_IN_CLASS, len(cells) / 2):
            continue  # a few values can follow the outcome by chance
        elif len(levels) <= given.sum() / 2:
            if any(np.array_equal(codes[given], pd.factorize(pattern[given])[0]) for pattern in patterns):
                yield column, "is a copy of the outcome"
        elif cells.dtype == float:
            own, theirs = (np.unique(each[given], return_inverse=True)[1] for each in (cells.to_numpy(), ranks))
            if (own == theirs).all() or (own == theirs.max() - theirs).all():
                yield column, "is a copy of the outcome"


def _cautions(ids: pd.Index, blocks: Mapping[str, Block], outcomes: DataTable, left_out: pd.DataFrame) -> Iterator[str]:
    notable = left_out[left_out["reason"] != _UNINFORMATIVE]
    if len(notable):
        listed = "; ".join(f"{row.column!r} of {row.block} {row.reason}" for row in notable.head(8).itertuples())
        yield f"Not used as predictors: {listed}{'; and more, in columns_left_out.csv' * (len(notable) > 8)}."
    others = set(map(column_key, outcomes.values))
    for name, block in blocks.items():
        if not ids.isin(block.table.values.index).all():
            yield f"The block {name} has a row a patient, which serves for each of that patient's lesions."
        shared = sorted({each.column for each in block.features if column_key(each.column) in others})
        if shared:
            yield (
                f"Predictors in {name} are also in the table of outcomes: {', '.join(shared[:8])}"
                f"{', ...' * (len(shared) > 8)}. If any of them is an outcome, leave it out with --exclude."
            )
