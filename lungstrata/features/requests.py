"""The lesions that a cohort table names."""

from collections.abc import Mapping
from pathlib import Path

from lungstrata.errors import InputError
from lungstrata.features.cases import Request
from lungstrata.features.comparison import order_timepoints
from lungstrata.io.cohort import parse_role, read_rows, resolve
from lungstrata.io.extraction import LABEL_COLUMNS
from lungstrata.io.tables import column_key, column_names, is_missing


def read_requests(path: Path, columns: Mapping[str, str]) -> tuple[list[Request], list[tuple[str, str]]]:
    """A request a row, sorted; and the id and fault of each row that is unusable.

    An id may have several rows: for other lesions, readers or time points. The image's column is ``ct``; in a table
    without one, ``image`` or ``pet``.
    """
    if path.is_dir() or (path.is_file() and path.suffix.lower() not in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")):
        raise InputError(f"{path}: no mask was given for it; add --mask, or give a table with id, ct and mask")
    present = set(map(column_key, column_names(path)))
    image = next((name for name in ("ct", "image", "pet") if name in present), "ct")
    table, source = read_rows(path, {"ct": image, **columns}, ["id", "ct", "mask"])
    if table.empty:
        raise InputError(f"{path}: there are no cases in it; give a table with rows")
    labels = {name: parse_role(table[name], source).dropna() for name in LABEL_COLUMNS if name in table}
    for name in {"reader", "timepoint"} & {name for name, given in labels.items() if 0 < len(given) < len(table)}:
        row = table.index.difference(labels[name].index)[0]
        raise InputError(f"{path}, row {row}: the {name} is empty; give every row one")
    if len(labels.get("timepoint", ())):
        order_timepoints(labels["timepoint"])  # refused now, not after the extraction
    cells = table.mask(table.apply(is_missing), "")
    requests: dict[str, Request] = {}
    unusable = []
    for row, given in cells.iterrows():
        if empty := [name for name in ("ct", "mask") if not given[name]]:
            unusable.append((table["id"][row], f"the {empty[0]} cell is empty"))
            continue
        own = {name: values.get(row) for name, values in labels.items() if len(values)}
        segments = (given["segment"],) if given.get("segment") else ()
        request = Request(table["id"][row], resolve(path, given["ct"]), resolve(path, given["mask"]), segments, own)
        if requests.setdefault(repr(request), request) is not request:
            raise InputError(f"{path}, row {row}: it repeats an earlier row; delete one")
    return sorted(requests.values(), key=lambda request: (request.id, repr(request.labels), repr(request))), sorted(
        unusable
    )
