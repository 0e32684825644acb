"""One lesion's features against its own: at another time, or by another reader.

In the tables given here, ``id`` and ``segment`` name one lesion alike in all its rows.
"""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from lungstrata.errors import InputError

_ORDERS = (("pre", "post"), ("before", "after"), ("baseline", "followup"), ("pretreatment", "posttreatment"))


def delta(pre: pd.DataFrame, post: pd.DataFrame) -> pd.DataFrame:
    """(post − pre) / |pre| of the rows that both have, by their index. A zero before gives a missing value."""
    pre, post = pre.align(post, join="inner")
    return (post - pre) / pre.abs().where(pre != 0)


def order_timepoints(names: Iterable[str]) -> tuple[str, str]:
    """The earlier and the later of two."""
    given = sorted(set(names))
    words = [re.sub(r"[\s_-]", "", name.casefold()) for name in given]
    counted = [re.fullmatch(r"([a-z]*)(\d+)(?:[.,]0+)?", word) for word in words]
    if len(given) == 2:
        for order in _ORDERS:
            if set(words) == set(order):
                return given[words.index(order[0])], given[words.index(order[1])]
        if counted[0] and counted[1] and counted[0][1] == counted[1][1] and not any("-" in name for name in given):
            return (given[0], given[1]) if int(counted[0][2]) < int(counted[1][2]) else (given[1], given[0])
    raise InputError(f"the timepoint column has {', '.join(map(repr, given[:6]))}; give it two values: pre and post")


def _by_lesion(table: pd.DataFrame, names: list[str], across: str) -> pd.DataFrame:
    """The features, indexed by what is compared and then by what makes a lesion the same one."""
    others = [name for name in ("reader", "timepoint") if name in table and name != across]
    return table[names].set_axis(pd.MultiIndex.from_frame(table[[across, "id", "segment", *others]]))


def changes(table: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The delta features of a table with a ``timepoint`` column, and the lesions that lack a time point."""
    lesions = _by_lesion(table, names, "timepoint")
    pre, post = (lesions.loc[name] for name in order_timepoints(table["timepoint"]))
    alone = pre.index.symmetric_difference(post.index)
    return delta(pre, post).sort_index().copy().reset_index(), [" ".join(filter(None, key)) for key in alone]


def agreement(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """The ICC of each feature of a table with a ``reader`` column, over the lesions that every reader outlined."""
    from lungstrata.stats.agreement import icc

    if "timepoint" in table:  # a lesion at two times is not two subjects
        parts = {time: agreement(rows.drop(columns="timepoint"), names) for time, rows in table.groupby("timepoint")}
        return pd.concat(parts, names=["timepoint"]).reset_index(level=0)
    lesions = _by_lesion(table, names, "reader")
    readings = [lesions.loc[reader] for reader in sorted(set(table["reader"]))]
    every = lesions.droplevel("reader").index.unique()
    values = np.stack([reading.reindex(every).to_numpy(float) for reading in readings], axis=1)
    estimate, low, high = icc(values)
    counts = np.isfinite(values).all(axis=1).sum(axis=0)
    columns = {"icc": estimate, "icc_low": low, "icc_high": high, "lesions": counts, "readers": len(readings)}
    return pd.DataFrame({"feature": names, **columns})
