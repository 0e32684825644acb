"""Take a cohort's cases into the common space, and keep account of those that drop out."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from lungstrata.batch import Failure, run_all
from lungstrata.chest.analysis import CASE_FILES
from lungstrata.errors import InputError
from lungstrata.habitus.cases import Step, Target, register_case, segment_case
from lungstrata.io.cohort import Cohort
from lungstrata.io.images import read_transform
from lungstrata.io.paths import safe_name
from lungstrata.io.results import Results
from lungstrata.progress import Progress

_FROM_TABLE_FIRST = ("kernel", "slice_thickness_mm", "scanner", "sex")


@dataclass(eq=False)
class Pipeline:
    """The state of each case of one run. Every mapping is by id."""

    cohort: Cohort
    results: Results
    jobs: int | None
    progress: Progress
    segmented: dict[str, Step] = field(default_factory=dict)
    registered: dict[str, Step] = field(default_factory=dict)
    transforms: dict[str, np.ndarray] = field(default_factory=dict)
    excluded: dict[str, str] = field(default_factory=dict)

    @property
    def kept(self) -> list[str]:
        return [case.id for case in self.cohort.cases if case.id not in self.excluded]

    def segment(self, vertebra_labels: Sequence[int] | None) -> None:
        for case in self.cohort.cases:
            if "transform" in case.files:
                try:
                    self.transforms[case.id] = read_transform(case.files["transform"])
                except InputError as error:
                    self.excluded[case.id] = str(error)
        cases = {case.id: case for case in self.cohort.cases if case.id not in self.excluded}
        work = partial(segment_case, cache=self.results.cache, out=self.results.folder, vertebra_labels=vertebra_labels)
        self.segmented = self._sift(run_all(work, cases, stage="Segmenting", jobs=self.jobs, progress=self.progress))

    def register(self, target: Target) -> None:
        jobs = {name: (self.segmented[name], self.transforms.get(name)) for name in self.kept}
        work = partial(register_case, cache=self.results.cache, target=target)
        self.registered = self._sift(run_all(work, jobs, stage="Registering", jobs=self.jobs, progress=self.progress))

    def _sift(self, outcomes: Mapping[str, Step | Failure]) -> dict[str, Step]:
        for name, outcome in outcomes.items():
            reason = outcome.reason if isinstance(outcome, Failure) else outcome.failure
            if reason:
                self.excluded[name] = reason
        return {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, Step)}

    def require(self, count: int) -> None:
        """Stop the run if fewer than ``count`` cases are left."""
        if len(self.kept) >= count:
            return
        if len(self.cohort.cases) == len(self.excluded) == 1:
            raise InputError(f"{self.cohort.cases[0].files.get('ct')}: {next(iter(self.excluded.values()))}")
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in sorted(self.excluded.items())[:10])
        total = len(self.cohort.cases)
        raise InputError(f"{len(self.kept)} of {total} scans can be used, and this needs at least {count}{reasons}")

    def measures(self) -> pd.DataFrame:
        """A row for each kept case."""
        rows = [self.segmented[name].row | self.registered[name].row for name in self.kept]
        table = pd.DataFrame(rows, index=pd.Index(self.kept, name="id")).drop(columns="lungs_cut_off")
        for column in self.cohort.clinical.columns.intersection(_FROM_TABLE_FIRST):
            given = self.cohort.clinical[column][self.kept]
            # Codes such as 1 and 2 for sex are not mixed with the header's M and F.
            if column != "sex" or given.dropna().isin(("M", "F")).all():
                given = given.astype(object).where(given.notna(), table[column])
            table[column] = given
        return table.astype({"slice_thickness_mm": float})

    def exclusions(self) -> pd.DataFrame:
        return pd.DataFrame(sorted(self.excluded.items()), columns=["id", "reason"])

    def write_cases(self) -> pd.DataFrame:
        """Copy each case's masks and transform to its folder in the results. Returns where each case's files are."""
        rows = []
        for case in self.cohort.cases:
            if case.id in self.segmented:
                folder = f"cases/{safe_name(case.id)}"
                files = [self.segmented[case.id].folder / name for name in CASE_FILES]
                if case.id not in self.excluded:
                    files.append(self.registered[case.id].folder / "transform.tfm")
                for file in files:
                    shutil.copyfile(file, self.results.path(f"{folder}/{file.name}"))
                rows.append({"id": case.id, "folder": folder, "ct": str(case.files["ct"].resolve())})
                rows[-1]["correction_folder"] = self.segmented[case.id].corrections
        return pd.DataFrame(rows)
