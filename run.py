"""Run LungStrata from a clone, with all set-up done on first use. Needs only Python 3.11 or 3.12.

python run.py demo                      any lungstrata command, with its options
python run.py test [engine|extension]   the tests; further options go to pytest
python run.py lint                      ruff, mypy and import-linter
python run.py benchmark NAME            benchmarks/NAME.py, with its options
"""

import hashlib
import os
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
_DECLARATIONS = ("pyproject.toml", "lungstrata/requirements.txt", "Testing/extension/requirements.txt")


def environment(name: str, *requirements: str) -> Path:
    """The scripts folder of a virtual environment in the clone, with these pip requirements installed."""
    folder = ROOT / name
    scripts = folder / ("Scripts" if os.name == "nt" else "bin")
    wanted = repr((requirements, ROOT, [(ROOT / file).read_bytes() for file in _DECLARATIONS]))
    stamp = folder / f"installed-{hashlib.sha256(wanted.encode()).hexdigest()[:16]}"
    if not stamp.exists():
        print(f"Installing into {folder}. This happens once, and takes a minute or two.", flush=True)
        if not (scripts / "pip").exists() and not (scripts / "pip.exe").exists():
            venv.create(folder, with_pip=True, symlinks=os.name != "nt")
        call(scripts / "python", "-m", "pip", "install", "--quiet", "--prefer-binary", *requirements, cwd=ROOT)
        stamp.touch()
    return scripts


def with_pyradiomics(scripts: Path) -> Path:
    """Add the peer that the radiomics engine is held to. It needs a C compiler and Python 3.11, so this may fail."""
    stamp = scripts.parent / "pyradiomics-tried"
    if not stamp.exists() and sys.version_info < (3, 12):
        pip = [str(scripts / "python"), "-m", "pip", "install", "--quiet"]
        call(*pip, "PyWavelets", "pykwalify", "six", "setuptools", "wheel")
        subprocess.call([*pip, "--no-deps", "--no-build-isolation", "pyradiomics==3.0.1"])
        stamp.touch()
    return scripts


def call(*command: str | Path, cwd: Path | None = None) -> None:
    """Run a command, and exit with its code if it fails."""
    if code := subprocess.call(command, cwd=cwd):
        sys.exit(code)


def test(arguments: list[str]) -> None:
    """The extension is tested in an environment of its own, with Slicer's package versions and none of ours."""
    suites = {"engine": (".venv", "-e", ".[test]"), "extension": (".venv-slicer", "-r", _DECLARATIONS[2])}
    chosen = [arguments.pop(0)] if arguments[:1] and arguments[0] in suites else list(suites)

    def run(suite: str) -> int:
        """Side by side, the first suite prints as it goes and the second when it is done."""
        scripts = environment(*suites[suite])
        variables = dict(os.environ)
        if suite == "engine":
            with_pyradiomics(scripts)
            variables["NUMBA_CACHE_DIR"] = str(
                scripts.parent / "numba"
            )  # so that the suites never compile into one file
        pytest = [str(scripts / "python"), "-m", "pytest", f"Testing/{suite}", *arguments]
        output = None if suite == chosen[0] else subprocess.PIPE
        done = subprocess.run(pytest, cwd=ROOT, env=variables, stdout=output, stderr=subprocess.STDOUT, check=False)
        sys.stdout.buffer.write(done.stdout or b"")
        return done.returncode

    with ThreadPoolExecutor() as pool:
        sys.exit(max(map(abs, pool.map(run, chosen))))


def main(arguments: list[str]) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this file is what an older Python would run)
        sys.exit("LungStrata needs Python 3.11 or 3.12.")
    task, *rest = arguments or ["--help"]
    if task == "test":
        test(rest)
    elif task == "lint":
        scripts = environment(".venv", "-e", ".[lint]")
        for tool, *options in (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]):
            call(scripts / tool, *options, cwd=ROOT)
    elif task == "benchmark" and rest:
        scripts = with_pyradiomics(environment(".venv", "-e", ".[benchmark]"))
        call(scripts / "python", ROOT / "benchmarks" / f"{rest[0]}.py", *rest[1:])
    else:
        call(environment(".venv", "-e", ".") / "lungstrata", task, *rest)


if __name__ == "__main__":
    main(sys.argv[1:])
