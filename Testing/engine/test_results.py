import pytest

from lungstrata.batch import Failure, cached, run_all
from lungstrata.errors import InputError
from lungstrata.io.results import result_folder
from lungstrata.progress import silent


def run(folder, command="test", **files):
    with result_folder(folder, command, {}) as results:
        for name, text in files.items():
            results.path(name).write_text(text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir() if path.is_file() and path.name != "run.json"}


def test_a_rerun_replaces_its_own_files_and_leaves_the_users(tmp_path):
    run(tmp_path, a="1", stale="1", edited="1")
    (tmp_path / "notes").write_text("mine")
    (tmp_path / "edited").write_text("mine")
    run(tmp_path, a="2")
    assert contents(tmp_path) == {"a": "2", "notes": "mine", "edited": "mine"}


def test_a_users_file_is_never_overwritten(tmp_path):
    run(tmp_path, a="1", b="1")
    (tmp_path / "b").write_text("corrected")
    with pytest.raises(InputError, match="would be overwritten"):
        run(tmp_path, a="2", b="2")
    assert contents(tmp_path) == {"a": "1", "b": "corrected"}


def test_a_failed_run_leaves_the_last_results_whole(tmp_path):
    run(tmp_path, a="1")
    with pytest.raises(TypeError):
        run(tmp_path, a="2", b=None)
    assert contents(tmp_path) == {"a": "1"}


def test_another_command_or_a_second_run_is_kept_out(tmp_path):
    run(tmp_path, a="1")
    with pytest.raises(InputError, match="holds the results of `test`"):
        run(tmp_path, "other")
    with result_folder(tmp_path, "test", {}), pytest.raises(InputError, match="another run"):
        run(tmp_path)


def test_interrupted_work_is_not_taken_for_finished(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cached(tmp_path / "slot", "key", interrupted)
    done = cached(tmp_path / "slot", "key", lambda folder: (folder / "whole").touch())
    assert [path.name for path in done.iterdir()] == ["whole"]
    assert cached(tmp_path / "slot", "key", interrupted) == done


def test_one_failing_case_costs_only_itself():
    results = run_all(lambda x: 1 / x, {"a": 2, "b": 0, "c": 4}, stage="", jobs=2, progress=silent)
    assert (results["a"], results["c"]) == (0.5, 0.25)
    assert isinstance(results["b"], Failure)


@pytest.mark.parametrize("obstacle", ["a file for a folder", "a folder for a file", "a dangling link"])
def test_whatever_is_in_the_way_stays_and_no_result_moves(obstacle, tmp_path):
    run(tmp_path, a="1")
    if obstacle == "a file for a folder":
        (tmp_path / "figures").write_text("mine")
    elif obstacle == "a folder for a file":
        (tmp_path / "b").mkdir()
    else:
        (tmp_path / "b").symlink_to("on another disk")
    with pytest.raises(InputError, match="would be overwritten"):
        run(tmp_path, a="2", b="2", **{"figures/c": "2"})
    assert (tmp_path / "a").read_text() == "1"


def test_a_file_for_the_folder_and_a_damaged_record_are_explained(tmp_path):
    run(tmp_path, a="1")
    with pytest.raises(InputError, match="is a file"):
        run(tmp_path / "a")
    (tmp_path / ".lungstrata/written.json").write_text("")
    with pytest.raises(InputError, match="is damaged"):
        run(tmp_path, a="2")
