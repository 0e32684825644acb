"""The child process' first step: ``Launch.py PACKAGES ENGINE ARGUMENTS...``.

PythonSlicer's launcher puts Slicer's own packages at the head of PYTHONPATH, so ours are put before them from inside.
"""

import os
import sys

BROKEN_INSTALL = 87
"""The exit code when a package cannot be imported."""


def main(packages: str, engine: str, *arguments: str) -> None:
    sys.path[:0] = [packages, engine]
    os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)  # for the processes that the command starts in turn
    os.environ.pop("ITK_AUTOLOAD_PATH", None)  # Slicer's plug-ins are built for Slicer's ITK, not SimpleITK's
    sys.argv[1:] = arguments
    try:
        from lungstrata.cli import main as command

        command()
    except ImportError as error:
        print(f"Error: LungStrata's packages in {packages} do not load ({error})", file=sys.stderr)
        sys.exit(BROKEN_INSTALL)


if __name__ == "__main__":
    main(*sys.argv[1:])
