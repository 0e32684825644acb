"""The frame of a script for ``Slicer --no-main-window --python-script``."""

import sys
import traceback
from collections.abc import Callable

import slicer

from LungStrataLib.Errors import LungStrataError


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
