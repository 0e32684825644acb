"""``parenchyma stratify`` from end to end."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from lungstrata.errors import InputError
from lungstrata.io.csv_output import write_table
from lungstrata.io.results import Results, result_folder, write_json
from lungstrata.io.tables import column_key, column_names
from lungstrata.parenchyma import regions_table
from lungstrata.parenchyma.regions_table import Regions, read_regions
from lungstrata.parenchyma.strata import clinical_table
from lungstrata.parenchyma.strata.clinical_table import Clinical, read_clinical
from lungstrata.parenchyma.strata.reporting import add_strata
from lungstrata.parenchyma.strata.settings import Settings
from lungstrata.parenchyma.strata.study import Study, analyse
from lungstrata.progress import Progress, silent
from lungstrata.report import Report

_EXPECTED = ("strata.csv", "distances.npy", "model.json", "metrics.json", "excluded.csv", "report.html")


def stratify(
    regions: str | Path,
    out: str | Path,
    settings: Settings | None = None,
    *,
    clinical: str | Path | None = None,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Find the strata of a cohort, and write the tables, the model and the report into ``out``.

    Args:
        regions: A table of regional volumes, or the result folder of ``parenchyma classify``.
        out: The result folder.
        settings: The study's choices.
        clinical: A table of lung function, symptoms and follow-up to compare the strata by. It plays no part in
            finding them.
        jobs: Subsamples worked on at once; by default one a core.
        progress: Told of each step.
    """
    settings = settings or Settings()
    volumes, values = read_inputs(Path(regions), Path(clinical) if clinical else None, settings)
    record = {"regions": volumes.path.resolve(), "clinical": values and values.path.resolve(), **asdict(settings)}
    with result_folder(Path(out), "parenchyma stratify", record, _EXPECTED) as results:
        return stratify_into(results, volumes, values, settings, jobs=jobs, progress=progress)


def read_inputs(regions: Path, clinical: Path | None, settings: Settings) -> tuple[Regions, Clinical | None]:
    """Read both tables. A name given for ``id``, ``patient`` or ``date`` holds for each table that has it."""
    roles = dict.fromkeys((*regions_table.ROLES, *(clinical_table.ROLES if clinical else ())))
    if unknown := settings.columns.keys() - roles:
        more = "" if clinical else "; the others need --clinical"
        raise InputError(f"there is no column role {min(unknown)!r}; choose from: {', '.join(roles)}{more}")
    mapped = {role: n for role, n in settings.columns.items() if role in clinical_table.ROLES}
    header = set(map(column_key, column_names(clinical))) if clinical and mapped else set()
    for_regions = {role: name for role, name in settings.columns.items() if role in regions_table.ROLES}
    shared = [role for role in for_regions if role in mapped and column_key(mapped[role]) in header]
    volumes = read_regions(regions, for_regions, optional=shared, absent_zero=settings.absent_zero)
    for_clinical = {role: name for role, name in mapped.items() if role in shared or role not in for_regions}
    return volumes, read_clinical(clinical, for_clinical) if clinical else None


def stratify_into(
    results: Results,
    regions: Regions,
    clinical: Clinical | None,
    settings: Settings,
    *,
    jobs: int | None = None,
    progress: Progress = silent,
) -> Study:
    """The work of ``stratify``, in a result folder that is already open."""
    study = analyse(regions, clinical, settings, jobs, progress)
    progress("Report", 0, 1)
    write_table(study.strata, results.path("strata.csv"))
    np.save(results.path("distances.npy"), study.distances)
    study.model.write(results.path("model.json"))
    metrics = {
        "patients": len(study.fitted),
        "scans": len(study.strata),
        "excluded": len(study.excluded),
        "clusters": len(study.passes.exemplars),
        "strata": len(study.summary),
        "stratum_sizes": study.summary["n"].tolist(),
        "stable_strata": int((study.stability["verdict"] == "stable").sum()) if settings.resamples else None,
        "converged": study.passes.converged,
        "synthetic": study.model.synthetic,
    }
    write_json(metrics, results.path("metrics.json"))
    report = Report(results, "Strata of diffuse lung disease", synthetic=study.model.synthetic)
    add_strata(report, study, clinical, settings)
    report.write()
    progress("Report", 1, 1)
    return study
