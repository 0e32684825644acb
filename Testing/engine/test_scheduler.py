"""A real ``dask scheduler`` and two ``dask worker`` processes, on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import psutil
import pytest
import typer.main
from distributed import Client

from helpers import command
from lungstrata import ctc, habitus
from lungstrata.batch import cluster, in_parallel, run_all, use_scheduler
from lungstrata.cli import app
from lungstrata.errors import InputError
from lungstrata.habitus.distance import pairwise_mad_of_files
from lungstrata.habitus.halves import write_distances
from lungstrata.io.results import result_folder
from lungstrata.progress import silent
from lungstrata.report import Report

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def dask_process(folder, *arguments):
    # One death is enough to blame a task, which saves the tests three restarts a crash.
    settings = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0", "DASK_TEMPORARY_DIRECTORY": str(folder)}
    with (folder / "log.txt").open("a") as log:
        line = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        process = psutil.Popen(line, cwd=folder, env=os.environ | settings, stdout=log, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        with suppress(psutil.NoSuchProcess):
            for each in (process, *process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        process.wait()


@contextmanager
def scheduler(folder):
    file = folder / "scheduler.json"
    with dask_process(folder, "scheduler", "--port", "0", "--scheduler-file", file) as process:
        for _ in range(1200):
            with suppress(OSError, ValueError):
                address = json.loads(file.read_bytes())["address"]
                break
            time.sleep(0.05)
        yield address, process


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:
        address, _ = stack.enter_context(scheduler(folder))
        for _ in range(2):
            stack.enter_context(dask_process(folder, "worker", address, "--nthreads", "1"))
        yield stack.enter_context(Client(address, set_as_default=False))


@pytest.fixture
def address(client):
    client.wait_for_workers(2, timeout=60)
    return client.scheduler.address


def tasks_run(client):
    return client.run_on_scheduler(
        lambda dask_scheduler: (
            dask_scheduler.task_prefixes["lungstrata_task"].state_counts["memory"]
            if "lungstrata_task" in dask_scheduler.task_prefixes
            else 0
        )
    )


def each(work, items):
    return run_all(work, {str(item): item for item in items}, stage="", jobs=None, progress=silent)


def test_a_crash_or_lack_of_memory_costs_one_case(address):
    def work(name):
        if name == "crash":
            os._exit(1)
        return bytearray(2**60) if name == "huge" else (name, os.getpid())

    with use_scheduler(address):
        results = each(work, ["a", "crash", "b", "huge", "c", "d"])
    assert "crashed" in results.pop("crash").reason
    assert "out of memory" in results.pop("huge").reason
    assert [name for name, pid in results.values() if pid != os.getpid()] == list("abcd")


def test_a_study_is_the_local_one_although_a_worker_is_killed(client, address, small_cohort, small_study, half_done):
    victim = psutil.Process(min(client.run(os.getpid).values()))

    def kill_midway(stage, done, total):
        if (stage, done) == ("Segmenting", 1):
            victim.kill()

    before = tasks_run(client)
    with use_scheduler(address):
        excluded = write_distances(small_cohort, half_done, habitus.Settings(), jobs=None, progress=kill_midway)
    assert excluded.empty and not victim.is_running()
    assert tasks_run(client) - before >= 9 + 9 + 1
    for name in ("distances.npy", "measures.csv"):
        assert (half_done / name).read_bytes() == (small_study[1] / name).read_bytes()


def test_the_option_sends_a_commands_work_to_the_cluster(client, address, small_cohort, small_study, tmp_path):
    shutil.copytree(small_study[1] / ".lungstrata/cache", tmp_path / ".lungstrata/cache")
    before = tasks_run(client)
    result = command("habitus", "distances", small_cohort, "-o", tmp_path, "--scheduler", address)
    assert result.returncode == 0, result.stderr
    assert tasks_run(client) - before == 9 + 9
    assert (tmp_path / "distances.npy").read_bytes() == (small_study[1] / "distances.npy").read_bytes()


def test_every_command_with_jobs_takes_a_scheduler():
    def options(group):
        for child in group.commands.values():
            yield from options(child) if hasattr(child, "commands") else [(child.name, {p.name for p in child.params})]

    found = [(name, "scheduler" in own) for name, own in options(typer.main.get_command(app)) if "jobs" in own]
    assert found and {name for name, has in found if not has} <= {"stratify"}  # its jobs are threads on one matrix


def test_distance_tiles_are_the_local_ones(client, address, tmp_path):
    files = [tmp_path / f"{index}.npy" for index in range(400)]
    for file, scan in zip(files, np.random.default_rng(0).integers(-1000, 1000, (400, 50), np.int16), strict=True):
        np.save(file, scan)
    before = tasks_run(client)
    with use_scheduler(address):
        there = pairwise_mad_of_files(files)
    assert tasks_run(client) - before == 3
    np.testing.assert_array_equal(there, pairwise_mad_of_files(files))


def test_folds_and_permutations_are_the_local_ones(client, address, tmp_path, monkeypatch):
    monkeypatch.setattr(Report, "figure", lambda *_: None)
    rng, ids = np.random.default_rng(0), pd.Index([f"P{number}" for number in range(30)], name="id")
    blocks = {name: tmp_path / f"{name}.csv" for name in ("ct_post", "pet_post")}
    for path in blocks.values():
        pd.DataFrame(rng.normal(size=(30, 8)), ids).add_prefix("f").to_csv(path)
    pd.DataFrame({"relapse": np.arange(30) % 2}, ids).to_csv(tmp_path / "outcomes.csv")
    settings = ctc.Settings(repeats=1, components=1, most_features=2, permutations=99)
    ctc.fit(blocks, tmp_path / "outcomes.csv", "relapse", tmp_path / "here", settings, jobs=1)
    before = tasks_run(client)
    with use_scheduler(address):
        ctc.fit(blocks, tmp_path / "outcomes.csv", "relapse", tmp_path / "there", settings)
    assert tasks_run(client) - before > 10
    for name in ("metrics.json", "held_out_scores.csv", "model.json"):
        assert (tmp_path / "there" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()


def test_workers_with_another_version_stop_the_run(address, monkeypatch):
    ours = cluster.installed() | {"lungstrata": "99.0"}
    monkeypatch.setattr(cluster, "installed", lambda: ours)
    with use_scheduler(address), pytest.raises(InputError, match=r"worker tcp.* has lungstrata .*this run 99\.0"):
        each(abs, [1, 2])


def test_a_scan_that_workers_do_not_see_stops_the_run_and_excludes_no_case(address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers are in another folder
    Path("scan").touch()
    with use_scheduler(address), pytest.raises(InputError, match=r"does not see scan; .* all machines share"):
        each(Path.exists, [Path("scan"), tmp_path])


def test_workers_must_see_this_runs_folder_and_no_copy_of_it(client, address, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cache = Path("out/.lungstrata/cache")
    client.run(cache.mkdir, parents=True, exist_ok=True)
    with use_scheduler(address), result_folder(Path("out"), "test", {}), pytest.raises(InputError, match="not see out"):
        each(Path.exists, [cache / "a", cache / "b"])


def test_a_scheduler_without_workers_is_waited_for_and_its_loss_is_explained(tmp_path, caplog):
    with scheduler(tmp_path) as (address, process), use_scheduler(address):

        def calls():
            yield abs, 1
            process.kill()

        with pytest.raises(InputError, match="scheduler was lost"):
            list(in_parallel(calls(), None))
    assert "has no workers" in caplog.text


def test_an_unreachable_scheduler_is_explained():
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{deaf.getsockname()[1]}", "nonsense://127.0.0.1", ""):
            with pytest.raises(InputError, match="give the address"), use_scheduler(address):
                pass


def test_without_dask_the_remedy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"lungstrata\[cluster\]"), use_scheduler("tcp://127.0.0.1"):
        pass
