import functools
import shutil

import pytest
from hypothesis import settings

from helpers import save
from lungstrata import habitus
from lungstrata.chest import analyse
from lungstrata.demo.habitus import write_cohort
from lungstrata.demo.phantom import Build, make_phantom
from lungstrata.io.case import Case

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def phantom():
    return make_phantom(Build(), spacing_mm=2)


@pytest.fixture(scope="session")
def phantom_file(phantom, tmp_path_factory):
    return save(phantom.ct, tmp_path_factory.mktemp("phantom") / "ct.nrrd")


@pytest.fixture(scope="session")
def phantom_analysis(phantom_file):
    return analyse(Case("phantom", {"ct": phantom_file}))


@pytest.fixture(scope="session")
def analysed(data):
    """The analysis of a real scan, by its name."""
    return functools.cache(lambda name: analyse(Case(name, {"ct": data / "chest_ct" / name / "ct.nii.gz"})))


@pytest.fixture(scope="session")
def small_cohort(tmp_path_factory):
    """The table of nine phantoms, three of each build."""
    return write_cohort(tmp_path_factory.mktemp("cohort"), cases=9, seed=5)


@pytest.fixture(scope="session")
def small_study(small_cohort, tmp_path_factory):
    out = tmp_path_factory.mktemp("study")
    return habitus.fit(small_cohort, out, habitus.Settings(clusters=3), jobs=2), out


@pytest.fixture
def half_done(small_study, tmp_path):
    """A folder whose cache holds the small study's work on five of the nine cases."""
    left_out = shutil.ignore_patterns("synthetic-00[1357]", "matrix.npz")
    shutil.copytree(small_study[1] / ".lungstrata/cache", tmp_path / ".lungstrata/cache", ignore=left_out)
    return tmp_path
