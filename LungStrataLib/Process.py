"""Run Slicer's Python as a child process that can be stopped together with all that it starts."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

# Slicer 5.10's launcher garbles accents in arguments on Windows, so they travel as JSON in the environment.
_START = (
    "import json, os, runpy, sys; del sys.path[0]; sys.argv = json.loads(os.environ.pop('LUNGSTRATA_ARGV')); "
    "run = runpy.run_path if sys.argv[0].endswith('.py') else runpy.run_module; run(sys.argv[0], run_name='__main__')"
)


def runPython(arguments: Sequence[object], onLine: Callable[[str], None], wait: Callable[[], None]) -> tuple[int, str]:
    """Run to the end, and return the exit code and the standard error.

    Args:
        arguments: A script's path or a module's name, and its arguments.
        onLine: Gets each line of standard output.
        wait: Called many times a second. If it raises, the whole process tree is ended.
    """
    command = [shutil.which("PythonSlicer") or sys.executable, "-u", "-c", _START]
    environment = os.environ | {"PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8", "LUNGSTRATA_PROGRESS": "json"}
    environment["LUNGSTRATA_ARGV"] = json.dumps([str(argument) for argument in arguments])
    # Files, unlike pipes, never fill up, and can be read without blocking on every system.
    with tempfile.TemporaryDirectory(prefix="LungStrata-", ignore_cleanup_errors=True) as folder:
        output, errors = Path(folder, "output"), Path(folder, "errors")
        with output.open("wb") as stdout, errors.open("wb") as stderr, output.open("rb") as reader:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            try:
                pending, running = b"", True
                while running:
                    with contextlib.suppress(subprocess.TimeoutExpired):
                        process.wait(0.03)
                    running = process.returncode is None
                    *lines, pending = (pending + reader.read()).split(b"\n")
                    for line in lines:
                        onLine(line.decode(errors="replace").rstrip())
                    wait()
            finally:
                _endTree(process)
        return process.returncode, errors.read_text("utf-8", "replace").strip()


def _endTree(process: subprocess.Popen) -> None:
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):  # the group is gone; macOS says it either way
            os.killpg(process.pid, signal.SIGKILL)
    elif process.poll() is None:
        command = ["taskkill", "/F", "/T", "/PID", str(process.pid)]
        subprocess.run(command, capture_output=True, check=False, creationflags=subprocess.CREATE_NO_WINDOW)
    process.wait()
