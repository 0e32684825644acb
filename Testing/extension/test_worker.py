"""The private install and the child process."""

import importlib.util
import os
import subprocess
import sys
import time

import psutil
import pytest
from PySide6 import QtCore

from LungStrataLib.Errors import Cancelled, LungStrataError
from LungStrataLib.Packages import Packages
from LungStrataLib.Worker import Worker


@pytest.fixture(scope="module")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels für später")
    subprocess.run([sys.executable, "-m", "pip", "wheel", "-q", "-w", folder, "typer", "six"], check=True)
    return folder


@pytest.fixture
def small(wheels, tmp_path, monkeypatch):
    """A worker that installs just enough for `lungstrata --version`, without a network."""
    monkeypatch.setenv("LUNGSTRATA_WHEELS", str(wheels))
    monkeypatch.setenv("PIP_INDEX_URL", (tmp_path / "no index").as_uri())
    (tmp_path / "requirements.txt").write_text("typer")
    worker = Worker()
    worker.packages = Packages(tmp_path / "privé 1", tmp_path / "requirements.txt")
    return worker


def test_slicers_environment_has_none_of_our_packages_even_after_a_job(logic, demo_table):
    assert logic.worker.columns(demo_table)[:2] == ["id", "ct"]
    assert not [name for name in ("pandas", "numba", "typer", "lifelines", "sklearn") if importlib.util.find_spec(name)]
    assert not {"lungstrata.cli", "pandas", "numba"} & sys.modules.keys()


def test_the_private_folder_comes_before_slicers_packages_in_every_process(logic, demo_table, monkeypatch):
    libraries = {}

    def look(*_):
        for child in psutil.Process().children(recursive=True):
            found = {region.path for region in child.memory_maps() if "_multiarray_umath" in region.path}
            libraries.update({child.pid: found} if found else {})

    monkeypatch.setattr(logic.worker, "onProgress", lambda stage, done, total: done == 3 and look())
    logic.makeDemo(demo_table.parents[1], cases=6)
    assert len(libraries) >= min(os.cpu_count(), 2)
    assert all(path.startswith(str(logic.worker.packages.folder)) for paths in libraries.values() for path in paths)


def test_first_use_asks_and_a_refusal_installs_nothing(small, app):
    app.window, app.answer = object(), False
    with pytest.raises(Cancelled):
        small.run("", "--version")
    assert not small.packages.folder.parent.exists()
    steps = []
    app.answer, small.onProgress = True, lambda stage, *_: steps.append(stage)
    small.run("", "--version")
    small.run("", "--version")
    assert len(app.dialogs) == 2
    assert any("typer" in step for step in steps)


def test_headless_installs_without_asking(small, app):
    small.run("", "--version")
    assert (small.packages.folder / "typer").is_dir()
    assert not app.dialogs


def test_an_interrupted_install_is_not_used_and_is_made_anew(small):
    small.onProgress = lambda stage, *_: stage.startswith("Installing collected") and small.cancel()
    with pytest.raises(Cancelled):
        small.install()
    assert not list(small.packages.folder.parent.iterdir())
    small.onProgress = lambda *_: None
    small.run("", "--version")
    assert small.packages.isInstalled()


def test_a_damaged_install_repairs_itself(small):
    small.install()
    (small.packages.folder / "typer/main.py").unlink()
    small.run("", "--version")
    assert (small.packages.folder / "typer/main.py").exists()


def test_an_outdated_install_is_replaced(small):
    small.install()
    old, mine = small.packages, small.packages.folder.parent / "the user's"
    mine.mkdir()
    old.requirements.write_text("typer\nsix")
    small.packages = Packages(old.folder.parent, old.requirements)
    small.run("", "--version")
    assert (small.packages.folder / "six.py").exists()
    assert set(old.folder.parent.iterdir()) == {small.packages.folder, mine}


def test_a_missing_wheel_is_named(small, tmp_path):
    small.packages.requirements.write_text("lifelines")
    with pytest.raises(LungStrataError, match=r"(?s)every wheel.*lifelines"):
        small.install()
    with pytest.raises(LungStrataError, match=r"holds no \.whl"):
        small.install(tmp_path)


def test_events_are_handled_during_a_job_and_cancel_ends_every_process(logic, demo_table, tmp_path, monkeypatch):
    tree = []

    def cancel_from_the_event_loop(stage, done, total):
        if stage == "Segmenting" and done and not tree:
            tree.extend(psutil.Process().children(recursive=True))
            QtCore.QTimer.singleShot(0, logic.worker.cancel)

    monkeypatch.setattr(logic.worker, "onProgress", cancel_from_the_event_loop)
    with pytest.raises(Cancelled):
        logic.fit(demo_table, tmp_path, jobs=2)
    assert len(tree) >= 4  # the launcher, the command and two workers
    time.sleep(0.3)
    assert not [process for process in tree if process.is_running() and process.status() != psutil.STATUS_ZOMBIE]
    assert not (tmp_path / "phenotypes.csv").exists()
    assert len(logic.fit(demo_table, tmp_path).phenotypes) == 6
