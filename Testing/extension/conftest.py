import json
import os
import sys
import sysconfig
from pathlib import Path

import pytest

from desktop import api

ROOT = Path(__file__).parents[2]
FOLDERS = "LungPhenotyping", "GGNInvasiveness", "CTCRadiomics"

if api.PATH.is_file():
    from desktop import application, pythonqt

    APP = application.start()
    MODULES = {name: module for folder in FOLDERS for name, module in application.load_modules(ROOT / folder).items()}
else:
    collect_ignore_glob = ["test_logic.py", "test_panel.py", "test_worker.py", "test_*_module.py"]

# Like the real one, this PythonSlicer stays as the parent process and puts Slicer's packages first.
LAUNCHER = """#!/bin/sh
PYTHONPATH="{site}:$PYTHONPATH" ITK_AUTOLOAD_PATH=/slicer/factories "{python}" "$@"
exit $?
"""


@pytest.fixture(scope="session", autouse=True)
def desktop(tmp_path_factory, unavailable):
    if not api.PATH.is_file():
        unavailable("the extension's tests need Slicer's API as data: set LUNGSTRATA_SLICER_API to api.json")
    folder = tmp_path_factory.mktemp("Slicer ü")
    (folder / "PythonSlicer").write_text(LAUNCHER.format(site=sysconfig.get_path("purelib"), python=sys.executable))
    (folder / "PythonSlicer").chmod(0o755)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    # The real install is kept with the environment, so that only the first run pays for it.
    os.environ["LUNGSTRATA_PACKAGES"] = str(Path(sys.prefix, "private packages é"))


@pytest.fixture(autouse=True)
def app(desktop):
    """An empty scene and no main window. Afterwards, no slot may have raised."""
    import slicer

    APP.dialogs, APP.answer, APP.window = [], True, None
    yield APP
    slicer.mrmlScene.Clear(0)
    errors, pythonqt.SLOT_ERRORS[:] = list(pythonqt.SLOT_ERRORS), []
    if errors:
        raise errors[0]


@pytest.fixture(autouse=True)
def no_errors_in_observers(capfd):
    """VTK only prints an exception in an observer."""
    yield
    assert "Traceback" not in capfd.readouterr().err


@pytest.fixture(scope="session")
def modules(desktop):
    return MODULES


@pytest.fixture(scope="session")
def logic(desktop):
    from LungPhenotyping import LungPhenotypingLogic

    return LungPhenotypingLogic()


@pytest.fixture(scope="session")
def demo_table(logic, tmp_path_factory):
    """Six synthetic chests, two of each build."""
    return logic.makeDemo(tmp_path_factory.mktemp("données 1"), cases=6)


@pytest.fixture(scope="session")
def real_study(logic, data, tmp_path_factory):
    table = tmp_path_factory.mktemp("étude réelle") / "cohort.csv"
    scans = {name: data / "chest_ct" / name / "ct.nii.gz" for name in ("LUNG1-002", "R01-001", "interobs05")}
    scans["007"] = data / "chest_ct/4D-Lung-113/dicom"
    table.write_text("id,ct\n" + "".join(f"{name},{json.dumps(str(path))}\n" for name, path in scans.items()))
    return logic.fit(table, table.parent / "out", clusters=2, reference="R01-001")


@pytest.fixture(scope="session")
def pictures(tmp_path_factory):
    """Where screenshots and rendered slices go, to be looked at."""
    folder = Path(os.environ.get("LUNGSTRATA_PICTURES") or tmp_path_factory.mktemp("pictures"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture
def open_panel(app, logic, pictures):
    """Opens a module's panel in a main window, and gives its user."""
    from desktop.user import User

    logic.worker.install()
    app.window, widgets = object(), []

    def open_(kind):
        widgets.append(kind())
        widgets[-1].enter()
        return User(widgets[-1], pictures)

    yield open_
    for widget in widgets:
        widget.cleanup()
        widget.parent.hide()


@pytest.fixture(scope="session")
def view(desktop):
    from desktop.views import SliceView

    coronal = SliceView("Coronal")
    yield coronal
    coronal.close()
