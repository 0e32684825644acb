"""A classifier on disk: the built-in one, or the folder that ``parenchyma train`` wrote."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lungstrata.errors import InputError
from lungstrata.io.saved import open_saved
from lungstrata.parenchyma.classifier.exemplars import Exemplars
from lungstrata.parenchyma.classifier.harmonise import FINEST_MM, MOST_NOISE_HU
from lungstrata.parenchyma.classifier.texture import FEATURE_COUNT, WINDOWS
from lungstrata.parenchyma.patterns import PATTERNS

FORMAT_VERSION = 1
BUILT_IN = Path(__file__).with_name("built_in_classifier.json")

_KIND = "parenchyma classifier"
_NAME = "classifier.json"
_EXTRACTION = json.loads(json.dumps({"finest_mm": FINEST_MM, "most_noise_hu": MOST_NOISE_HU, "windows": WINDOWS}))
_MOST_EXEMPLARS = 5000


@dataclass(frozen=True, eq=False)
class Classifier:
    """Exemplars, and the patterns for which they come from a user's painting."""

    exemplars: Exemplars
    painted: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: str | Path | None = None) -> Classifier:
        """Open the result of ``train``, its ``classifier`` folder or the file in that; by default, the built-in one."""
        path = BUILT_IN if path is None else Path(path)
        file = next((f for f in (path, path / _NAME, path / "classifier" / _NAME) if f.is_file()), path)
        refusal = f"{path}: not a pattern classifier; give the folder that `parenchyma train` wrote"
        with open_saved(file, _KIND, FORMAT_VERSION, refusal, "classifier") as content:
            if content["extraction"] != _EXTRACTION:
                raise InputError(f"{file}: the classifier describes texture with other settings; train it again")
            metric = np.array(content["metric"], float)
            each = [np.array(content["exemplars"][pattern], float) for pattern in PATTERNS]
            centres, painted = np.vstack(each), tuple(name for name in PATTERNS if name in content["painted"])
            if metric.shape != (FEATURE_COUNT,) * 2 or {part.shape[1:] for part in each} != {(FEATURE_COUNT,)}:
                raise ValueError
            if len(centres) > _MOST_EXEMPLARS or not (np.isfinite(centres).all() and np.isfinite(metric).all()):
                raise ValueError
        labels = np.repeat(np.arange(1, len(PATTERNS) + 1, dtype=np.uint8), list(map(len, each)))
        return cls(Exemplars(metric, centres, labels), painted)

    def write(self, file: Path) -> None:
        """As JSON with a line for each row of numbers."""

        def rows(array: np.ndarray) -> str:
            return "[\n" + ",\n".join(json.dumps(row) for row in array.round(4).tolist()) + "]"

        head = {"kind": _KIND, "format_version": FORMAT_VERSION, "extraction": _EXTRACTION, "painted": self.painted}
        centres, labels = self.exemplars.centres, self.exemplars.labels
        each = ",\n".join(f'"{name}": {rows(centres[labels == value])}' for value, name in enumerate(PATTERNS, 1))
        text = f'{json.dumps(head)[:-1]},\n"metric": {rows(self.exemplars.metric)},\n"exemplars": {{\n{each}}}}}\n'
        file.write_text(text, "utf-8")
