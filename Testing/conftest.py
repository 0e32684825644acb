import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def unavailable():
    """Skip for want of something on a user's machine; in CI, fail."""
    return lambda reason: (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data(unavailable):
    """The folder of real, public scans."""
    folder = Path(os.environ.get("LUNGSTRATA_DATA", "unset"))
    if not (folder / "cohort.csv").exists():
        unavailable("needs the real scans: set LUNGSTRATA_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def reference(unavailable):
    """The folder of results from R's mixOmics, pROC, rms and vegan."""
    folder = Path(os.environ.get("LUNGSTRATA_REFERENCE", "unset"))
    if not (folder / "stats").exists():
        unavailable("needs the reference values: set LUNGSTRATA_REFERENCE to their folder")
    return folder
