"""The frame of a script for ``Slicer --no-main-window --python-script``."""

import argparse
import sys
import traceback
from collections.abc import Callable
from typing import Any

import slicer

from LungStrataLib.Errors import LungStrataError


def parseWithColumns(parser: argparse.ArgumentParser) -> dict[str, Any]:
    """The arguments, with the options that every script has. ``--column`` becomes the mapping ``columns``."""
    parser.add_argument("-o", "--out", required=True, help="folder for the results")
    parser.add_argument("--column", action="append", default=[], metavar="OURS=YOURS", help="as in id=PatientID")
    parser.add_argument("--jobs", type=int, help="cases worked on at once")
    parser.add_argument("--seed", type=int)
    arguments = vars(parser.parse_args())
    if not all("=" in pair for pair in arguments["column"]):
        parser.error("write --column as OURS=YOURS")
    columns = dict(pair.split("=", 1) for pair in arguments.pop("column"))
    return arguments | {"columns": columns}


def runAndExit(main: Callable[[], None]) -> None:
    """Leave Slicer with code 0 if ``main`` returns, 2 for a wrong command line, and 1 for any other fault."""
    code = 1
    try:
        main()
        code = 0
    except SystemExit as stop:
        code = stop.code if isinstance(stop.code, int) else 1
    except (LungStrataError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
    slicer.util.exit(code)
