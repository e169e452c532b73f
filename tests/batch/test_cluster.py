import os
import sys
from pathlib import Path

import psutil
import pytest
from anatomies import T1
from commands import contents, upscale, write_picture
from distributed import Client, LocalCluster
from exam_builders import NOD, SE_T1, SE_T2, exam, series, stack


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **loopback
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.run(exec, "import sparsr.batch.task")
        yield client


@pytest.fixture
def expected(tree):
    for seed in range(12):
        write_picture(tree / f"more/{seed}.png", seed)
    (tree / "bad.png").write_text("no picture")
    upscale("in", "-o", "local")
    return contents(Path("local"))


def test_a_cluster_gives_the_same_files(client, expected):
    run = upscale("in", "-o", "out", "--scheduler", client.scheduler.address)
    assert run.refuses("bad.png")
    assert contents(Path("out")) == expected


def test_a_cluster_gives_the_same_exams(client, tree):
    series("study", 3, stack(), **SE_T2)
    series("study", 4, stack(contrast=T1, motion=NOD), **SE_T1)
    series("study", 3, stack(), **SE_T2, patient=2)
    assert exam("study", "-o", "local", "--spacing", "2").status == 0
    run = exam("study", "-o", "out", "--spacing", "2", "--scheduler", client.scheduler.address)
    assert run.status == 0 and contents(Path("out")) == contents(Path("local"))


# The second rename puts the receipt in place, so the worker dies with its job half done.
DIE_WHILE_WRITING = """
import itertools, pathlib, signal
renames, rename = itertools.count(), pathlib.Path.replace
def rename_then_die(path, target):
    rename(path, target)
    if next(renames) == 1:
        signal.raise_signal(signal.SIGKILL)
pathlib.Path.replace = rename_then_die
"""


def test_a_killed_worker_changes_nothing(client, expected):
    address, victim = client.run(os.getpid).popitem()
    client.run(exec, DIE_WHILE_WRITING, {}, workers=[address])
    run = upscale("in", "-o", "out", "--scheduler", client.scheduler.address)
    assert victim not in client.run(os.getpid).values()
    assert run.refuses("bad.png")
    assert contents(Path("out")) == expected


def test_a_wrong_address_gets_one_line(tree):
    assert upscale("in", "--scheduler", "tcp://127.0.0.1:port").refuses("no Dask scheduler")


def test_a_missing_extra_names_its_install_command(tree, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert upscale("in", "--scheduler", "127.0.0.1:port").refuses('pip install ".[dask]"')


def test_without_a_scheduler_no_port_is_opened(tree, monkeypatch):
    def ports():
        return {c.laddr for c in psutil.Process().net_connections() if c.status == "LISTEN"}

    before, during = ports(), []
    monkeypatch.setattr("sparsr.cli.cohort.say", lambda line: during.append(ports() - before))
    upscale("in", "-o", "out")
    assert during == [set()] * 4
