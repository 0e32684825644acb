"""Killed runs, dying workers, full disks and scarce memory."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import joblib
import numpy as np
import psutil
import pytest
import SimpleITK as sitk
from PIL import Image

from lungstrata.batch import cached, in_parallel, run_all, worker_count, workers
from lungstrata.batch.memory import free_memory_gb, free_under_limits
from lungstrata.errors import InputError
from lungstrata.habitus import Settings
from lungstrata.habitus.halves import write_distances
from lungstrata.io.images import write_image, write_transform
from lungstrata.io.results import result_folder
from lungstrata.progress import silent


def finished(out):
    return {path: path.stat().st_mtime_ns for path in out.rglob("step.json") if "partial" not in path.parent.name}


def test_a_run_killed_at_random_moments_ends_as_an_undisturbed_one(small_cohort, small_study, half_done):
    out, rng = half_done, np.random.default_rng(0)
    line = [sys.executable, "-m", "lungstrata", "habitus", "distances", small_cohort, "-o", out, "--jobs", "1"]
    done = finished(out)
    for stage in ("Segmenting", "Registering"):
        run = psutil.Popen(line, env=os.environ | {"LUNGSTRATA_PROGRESS": "json"}, stdout=subprocess.PIPE)
        assert any(json.loads(step) == {"stage": stage, "done": 2, "total": 9} for step in run.stdout)
        time.sleep(rng.uniform(0, 0.05))
        assert run.children()
        run.kill()
        run.communicate(timeout=30)  # the pipe closes only when the workers have ended too
        assert run.returncode != 0 and not (out / "distances.npy").exists()
        assert finished(out).items() > done.items()
        done = finished(out)
    write_distances(small_cohort, out, Settings(), jobs=2, progress=silent)
    assert finished(out).items() > done.items()
    assert not list(out.rglob("partial*"))
    for name in ("distances.npy", "measures.csv"):
        assert (out / name).read_bytes() == (small_study[1] / name).read_bytes()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_kill_before_any_change_on_disk_is_made_good_by_a_rerun(tmp_path):
    def run(out, version):
        def compute(folder):
            for name in "ab":
                (folder / name).write_text(version)

        with result_folder(out, "test", {"version": version}) as results:
            folder = cached(results.cache / "case", version, compute)
            results.path("both").write_text((folder / "a").read_text() + (folder / "b").read_text())
            results.path(f"cases/{version}").write_text(version)

    def killed(out, changes):
        def count(event, _):
            nonlocal changes
            changes -= event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
            if changes < 0:
                os._exit(1)

        if not (child := os.fork()):
            try:
                sys.addaudithook(count)
                run(out, "2")
            finally:
                os._exit(0)
        return os.waitpid(child, 0)[1] != 0

    for changes in range(100):
        out = tmp_path / str(changes)
        run(out, "1")
        if not killed(out, changes):
            break
        for version in ("1", "2") if changes % 2 else ("2", "1"):  # "1" is the result that was being deleted
            run(out, version)
            assert (out / "both").read_text() == 2 * version
            assert [path.name for path in (out / "cases").iterdir()] == [version]
    assert 15 < changes < 99


def test_two_workers_on_one_case_leave_one_whole_result(tmp_path):
    def fill(folder, between=lambda: None):
        (folder / "a").touch()
        between()
        (folder / "b").touch()

    done = cached(tmp_path, "key", lambda folder: fill(folder, lambda: cached(tmp_path, "key", fill)))
    assert sorted(tmp_path.rglob("*")) == [done, done / "a", done / "b"]


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_crash_or_lack_of_memory_costs_one_case_and_a_mishap_none(jobs, tmp_path):
    def work(name):
        first_try = not (tmp_path / name).exists()
        (tmp_path / name).touch()
        if name == "crash" or (name == "mishap" and first_try):
            os.kill(os.getpid(), signal.SIGTERM)
        return bytearray(2**60) if name == "huge" else first_try

    names = ["a", "crash", "b", "huge", "mishap", "c"]
    results = run_all(work, dict(zip(names, names, strict=True)), stage="", jobs=jobs, progress=silent)
    assert "crashed" in results.pop("crash").reason
    assert "out of memory" in results.pop("huge").reason
    assert results == {"a": True, "b": True, "mishap": False, "c": True}


def test_itks_lack_of_memory_is_called_that():
    results = run_all(
        lambda side: sitk.Image(3 * [side], sitk.sitkUInt8), {"a": 10**6}, stage="", jobs=1, progress=silent
    )
    assert "ran out of memory" in results["a"].reason


def test_parts_of_one_result_come_in_order_and_none_may_be_lost():
    assert list(in_parallel(((lambda s: time.sleep(s) or s, s) for s in (0.3, 0, 0.1)), 2)) == [0.3, 0, 0.1]
    with pytest.raises(InputError, match="out of memory"):
        list(in_parallel([(abs, 1), (bytearray, 2**60)], 1))


@contextmanager
def room_for(size):
    """Writes past this size fail as they do on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("name", ["x.nii.gz", "x.nrrd", "x.mha", "x.npy", "x.jpg", "x.tfm", "x.csv"])
def test_a_full_disk_is_explained_and_leaves_no_short_file(name, tmp_path):
    values = np.random.default_rng(0).integers(0, 255, (30, 40, 50), np.uint8)
    write = {
        "x.npy": lambda path: np.save(path, values),
        "x.jpg": Image.fromarray(values[0]).save,
        "x.tfm": lambda path: write_transform(np.eye(4), path),
        "x.csv": lambda path: path.write_text("id\n" * 999),
    }.get(name, lambda path: write_image(sitk.GetImageFromArray(values), path))
    with result_folder(tmp_path, "test", {}) as results:
        write(results.path(name))
    whole = (tmp_path / name).read_bytes()
    for size in (0, len(whole) // 2, len(whole) - 1):
        full = pytest.raises(OSError, match=r"disk or your quota is full .*; make room")
        with full, result_folder(tmp_path, "test", {}) as results, room_for(size):
            write(results.path(name))
        with full, result_folder(tmp_path, "test", {}) as results, room_for(size):
            cached(results.cache / "case", "key", lambda folder: write(folder / name))
        assert (tmp_path / name).read_bytes() == whole
        assert not list((tmp_path / ".lungstrata").rglob(name))


def test_workers_follow_free_memory_unless_their_number_is_given(monkeypatch):
    assert 0 < free_memory_gb() < psutil.virtual_memory().total / 1e9
    monkeypatch.setattr(joblib, "cpu_count", lambda: 16)
    for free_gb, expected in ((0.5, 1), (7, 3), (500, 16)):
        monkeypatch.setattr(workers, "free_memory_gb", lambda free_gb=free_gb: free_gb)
        assert (worker_count(None, 2), worker_count(8, 2)) == (expected, 8)


@pytest.mark.parametrize(
    ("group", "files", "free"),
    [
        ("0::/", {}, None),
        ("0::/", {"memory.max": "max", "memory.current": "5"}, None),
        ("0::/", {"memory.max": "900", "memory.current": "500", "memory.stat": "inactive_file 30\nactive_file 4"}, 434),
        (
            "0::/job/step",
            {"job/memory.max": "70", "job/memory.current": "5", "job/memory.stat": "active_file 0\ninactive_file 0"},
            65,
        ),
        (
            "5:cpu,cpuacct:/docker/1\n4:memory:/docker/1",
            {
                "memory/memory.limit_in_bytes": "900",
                "memory/memory.usage_in_bytes": "100",
                "memory/memory.stat": "total_inactive_file 7\ntotal_active_file 0",
            },
            807,
        ),
    ],
)
def test_the_limit_of_a_container_or_batch_job_counts(group, files, free, tmp_path):
    system = {"proc/self/cgroup": group}
    for name, text in (system | {f"sys/fs/cgroup/{name}": text for name, text in files.items()}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert min(free_under_limits(tmp_path), default=None) == free
