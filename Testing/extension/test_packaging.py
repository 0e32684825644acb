"""The extension against Slicer's API, its build system, and the platforms that it must install on."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from desktop import api

ROOT = Path(__file__).parents[2]
TOOLS = Path(sys.executable).parent
MODULES = "LungPhenotyping", "GGNInvasiveness", "CTCRadiomics"
SOURCES = [file for folder in ("LungStrataLib", *MODULES) for file in sorted((ROOT / folder).rglob("*.py"))]
BUNDLED = {"slicer", "qt", "ctk", "vtk", "numpy", "scipy", "SimpleITK", "pydicom", "PIL"}
# Of the engine, only what needs nothing but the standard library can be imported, since this environment has no more.
OURS = {"LungStrataLib", "lungstrata", *MODULES, *(f"{name}Lib" for name in MODULES)}


def nodes(kind, files=SOURCES):
    return [node for file in files for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, kind)]


def test_slicer_side_code_imports_only_what_slicer_has():
    files = [file for file in SOURCES if file.name != "Launch.py"]  # which runs in the child process
    imported = {alias.name for node in nodes(ast.Import, files) for alias in node.names}
    imported |= {node.module for node in nodes(ast.ImportFrom, files)}
    assert {name.split(".")[0] for name in imported} - sys.stdlib_module_names - OURS <= BUNDLED


def exists(name, version):
    import slicer

    top, first, *rest = name.split(".")
    if top != "slicer" or first.startswith("q") or first == "app":
        class_name = "qSlicerApplication" if first == "app" else first
        kinds = ("enums", "calls", "properties")
        return api.has_class(class_name) and (
            not rest or any(rest[0] in api.members(class_name, kind) for kind in kinds)
        )
    if f"slicer.{first}" in version["python"]:
        return not rest or any(rest[0] in names for names in version["python"][f"slicer.{first}"].values())
    if first == "modules":
        return not rest or rest[0] in ("plots", "tables", *map(str.lower, version["cli_modules"]))
    # api.json leaves out VTK classes, so those are looked up in the real ones.
    return (
        (first.startswith("vtk") or first == "mrmlScene")
        and (not rest or hasattr(getattr(slicer, first), rest[0]))
        and hasattr(slicer, first)
    )


def test_every_slicer_qt_and_ctk_name_exists_in_both_versions():
    """Widgets' members and BRAINSFit's parameters are checked against both versions as the other tests use them."""
    names = {ast.unparse(node) for node in nodes(ast.Attribute)}
    names |= {f"{node.module}.{alias.name}" for node in nodes(ast.ImportFrom) for alias in node.names}
    names = {name for name in names if name.split(".")[0] in ("slicer", "qt", "ctk") and "(" not in name}
    assert len(names) > 60
    assert [name for name in sorted(names) for version in api.versions() if not exists(name, version)] == []
    for wrong in ("slicer.util.nothing", "qt.QLabel.txet", "slicer.packaging.pip_ensure", "slicer.app.nothing"):
        assert not all(exists(wrong, version) for version in api.versions())


def test_the_index_entry_icons_and_screenshot_are_there():
    entry, cmake = json.loads((ROOT / "LungStrata.json").read_bytes()), (ROOT / "CMakeLists.txt").read_text()
    assert {"$schema", "category", "scm_url"} <= entry.keys()
    assert "project(LungStrata)" in cmake and entry["scm_url"].removesuffix(".git") in cmake
    linked = [line.split("/raw/main/")[1].rstrip('")') for line in cmake.splitlines() if "/raw/main/" in line]
    assert len(linked) == 2 and all((ROOT / name).is_file() for name in linked)


@pytest.fixture(scope="module")
def installed(tmp_path_factory, unavailable):
    """The module folder that CMake installs."""
    if not any(map(shutil.which, ("c++", "cl"))):
        unavailable("CMake's project() needs a compiler")
    folder = tmp_path_factory.mktemp("installé ici")
    configure = ["-S", ROOT, "-B", folder / "build", f"-DSlicer_DIR={Path(__file__).parent / 'desktop/cmake'}"]
    for arguments in (configure, ["--install", folder / "build", "--prefix", folder]):
        subprocess.run([TOOLS / "cmake", *arguments], check=True)
    return folder / "qt-scripted-modules"


def test_cmake_installs_every_file(installed):
    def files(folder):
        return {
            path.relative_to(folder) for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts
        }

    expected = {
        package / file for package in map(Path, ("lungstrata", "LungStrataLib")) for file in files(ROOT / package)
    }
    assert files(installed) == expected.union(*(files(ROOT / name) for name in MODULES)) - {Path("CMakeLists.txt")}


def headless(modules, *arguments, script="habitus.py"):
    command = [
        sys.executable,
        "-m",
        "desktop.application",
        modules,
        modules / "Resources/Scripts" / script,
        *arguments,
    ]
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.run(
        command, env=environment, cwd=modules.parent.parent, capture_output=True, text=True, check=False
    )


def test_the_installed_tree_runs_the_headless_script(installed, demo_table, tmp_path):
    result = headless(installed, demo_table, "-o", tmp_path, "--clusters", "3", "--covariate", "age")
    assert result.returncode == 0, result.stderr
    assert f"6 scans were used. Report: {tmp_path / 'report.html'}" in result.stdout
    assert list((installed / "lungstrata").rglob("*.nbi")), "the installed engine, not the clone's, should have run"


@pytest.mark.parametrize(
    ("study", "cases", "arguments"),
    [
        ("ggn", 40, ["--outcome", "invasive"]),
        ("ctc", 20, ["--outcome", "ctc_pre", "--permutations", "0", "--repeats", "1"]),
    ],
)
def test_the_other_headless_scripts_fit_a_model(installed, logic, study, cases, arguments, tmp_path):
    table = logic.worker.makeDemo(study, tmp_path, cases)
    module = ROOT / next(name for name in MODULES if name.startswith(study.upper()))
    assert (installed / f"Resources/Scripts/{study}.py").is_file()
    result = headless(module, table, "-o", tmp_path / "out", *arguments, script=f"{study}.py")
    assert result.returncode == 0, result.stderr
    auc = json.loads((tmp_path / "out/metrics.json").read_bytes())["auc"]
    assert f"Synthetic data. Held-out AUC {auc:.2f}" in result.stdout


def test_the_installed_tree_classifies_and_stratifies(installed, logic, tmp_path):
    table = logic.worker.makeDemo("parenchyma", tmp_path, 8)
    result = headless(installed, table, "-o", tmp_path / "out", script="parenchyma.py")
    assert result.returncode == 0, result.stderr
    assert "Synthetic data. 8 patients form" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "code", "words"), [(["--clusters", "9"], 1, "needs at least 9"), (["--x"], 2, "usage")]
)
def test_the_headless_script_exits_with_the_faults_code(demo_table, arguments, code, words, tmp_path):
    result = headless(ROOT / "LungPhenotyping", demo_table, "-o", tmp_path, *arguments)
    assert result.returncode == code
    assert words in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    "system", ["x86_64-pc-windows-msvc", "x86_64-manylinux_2_17", "x86_64-apple-darwin", "aarch64-apple-darwin"]
)
def test_the_requirements_resolve_without_a_compiler(system):
    from LungStrataLib.Packages import WHEELS_ONLY, Packages

    command = [
        TOOLS / "uv",
        "pip",
        "compile",
        Packages().requirements,
        "--python-version",
        "3.12",
        "--python-platform",
        system,
    ]
    environment = os.environ | {"UV_SYSTEM_CERTS": "1", "UV_PYTHON": sys.executable, "UV_PYTHON_DOWNLOADS": "never"}
    result = subprocess.run([*command, *WHEELS_ONLY], env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "numba==" in result.stdout
