"""Quotas, and the cache of compiled kernels."""

import errno
import os
import subprocess
import sys
from types import SimpleNamespace

import proclimits
import pytest
from numba.core.caching import IndexDataCacheFile

from sparsr._core import threads
from sparsr._core.jit import kernel
from sparsr._core.memory import available_bytes as remembered_bytes

available_bytes = remembered_bytes.__wrapped__


@pytest.fixture
def host(monkeypatch):
    """64 cores and 512 GB, with no quota."""
    monkeypatch.setattr(os, "process_cpu_count", lambda: 64)
    monkeypatch.setattr(proclimits, "get_machine_memory_bytes", lambda: 512 * 10**9)
    for name in ("get_cpu_limit", "get_memory_budget"):
        monkeypatch.setattr(proclimits, name, lambda: None)
    for name in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK", "SLURM_MEM_PER_NODE"):
        monkeypatch.delenv(name, raising=False)
    threads._cpu_quota.cache_clear()
    yield monkeypatch
    threads._cpu_quota.cache_clear()


@pytest.mark.parametrize(
    ("name", "value", "count"),
    [
        ("OMP_NUM_THREADS", "4,2", 4),
        ("OMP_NUM_THREADS", "", 64),
        ("OMP_NUM_THREADS", "0", 64),
        ("SLURM_CPUS_PER_TASK", "2", 2),
    ],
)
def test_the_environment_limits_threads_unless_they_are_asked_for(host, name, value, count):
    host.setenv(name, value)
    assert threads.thread_count() == count
    with threads.using_threads(7):
        assert threads.thread_count() == 7


def test_a_job_s_quotas_outrank_the_host(host):
    assert available_bytes() == 512e9
    host.setattr(proclimits, "get_cpu_limit", lambda: 1.5)
    host.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=4 * 10**9))
    assert (threads.thread_count(), available_bytes()) == (2, 4e9)
    host.setenv("SLURM_MEM_PER_NODE", "1024")
    assert available_bytes() == 2**30


def test_the_cache_follows_what_a_kernel_calls_and_survives_damage(tmp_path):
    def run():
        script = "from pack.outer import outer; print(outer(1), len(outer.stats.cache_hits))"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-Bc", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    sources = {
        "__init__": "",
        "sizes": "STEP = 1",
        "inner": "from pack.sizes import STEP\n@subkernel\ndef inner(x): return x + STEP",
        "outer": "from pack import inner\n@kernel\ndef outer(x): return inner.inner(x)",
    }
    (tmp_path / "pack").mkdir()
    for name, text in sources.items():
        head = "from sparsr._core.jit import kernel, subkernel\n"
        (tmp_path / f"pack/{name}.py").write_text(head + text)
    assert [run(), run()] == [["2", "0"], ["2", "1"]]
    [entry] = tmp_path.glob("cache/*/*.nbc")
    old = entry.read_bytes()
    (tmp_path / "pack/sizes.py").write_text("STEP = 5")
    assert run() == ["6", "0"]
    entry.write_bytes(old)  # as a full disk leaves it, after the new index
    assert run() == ["6", "0"]
    next(tmp_path.glob("cache/*/*.nbi")).write_bytes(b"")
    assert [run(), run()] == [["6", "0"], ["6", "1"]]


def test_a_kernel_runs_when_its_cache_is_full(monkeypatch):
    attempts = []

    def no_room(self, path):
        attempts.append(path)
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    def double(x):
        return 2 * x

    double.__module__ = "sparsr._core.jit"
    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", no_room)
    assert kernel(double)(21) == 42
    assert attempts
