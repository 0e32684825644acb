"""The lesions that a cohort table names."""

from collections.abc import Mapping
from pathlib import Path

from lungstrata.errors import InputError
from lungstrata.features.cases import Request
from lungstrata.features.comparison import order_timepoints
from lungstrata.io.cohort import parse_role, read_rows, resolve
from lungstrata.io.extraction import LABEL_COLUMNS
from lungstrata.io.paths import is_table
from lungstrata.io.tables import column_key, column_names, is_missing
from lungstrata.radiomics.settings import PRESET_MODALITIES


def read_requests(
    path: Path, columns: Mapping[str, str], preset: str | None
) -> tuple[list[Request], list[tuple[Request, str]]]:
    """A request a row, sorted; and each that is unusable, with its fault.

    An id may have several rows: for other lesions, readers or time points.
    """
    if path.exists() and not is_table(path):
        raise InputError(f"{path}: no mask was given for it; add --mask, or give a table with id, ct and mask")
    image = columns.get("ct") or _image_column(path, preset)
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
        own = {name: values.get(row) for name, values in labels.items() if len(values)}
        segments = (given["segment"],) if given.get("segment") else ()
        request = Request(table["id"][row], resolve(path, given["ct"]), resolve(path, given["mask"]), segments, own)
        if not (given["ct"] and given["mask"]):
            unusable.append((request, f"the {'mask' if given['ct'] else image} cell is empty"))
        elif requests.setdefault(repr(request), request) is not request:
            raise InputError(f"{path}, row {row}: it repeats an earlier row; delete one")
    return sorted(requests.values(), key=lambda each: (each.id, repr(each.labels), repr(each))), unusable


def _image_column(path: Path, preset: str | None) -> str:
    """``ct`` or ``pet``, whichever the preset is for; or ``image``."""
    present = {"ct", "pet", "image"} & set(map(column_key, column_names(path)))
    fitting = {"CT": "ct", "PT": "pet"}[PRESET_MODALITIES[preset]] if preset else None
    if fitting in present:
        return str(fitting)
    if len(present) > 1:
        raise InputError(
            f"{path}: it has the columns {' and '.join(sorted(present))}; choose one, as in --column ct=pet"
        )
    if present == {"pet"} and preset:
        raise InputError(
            f"{path}: its images are PET, and the preset {preset} is not for that; choose --preset ctc-pet"
        )
    return next(iter(present), "ct")
