"""What every benchmark reports, and how it is timed."""

import json
import subprocess
import sys
import time
import warnings
from typing import NamedTuple

from threadpoolctl import threadpool_limits

# A small parent of its own, since a child's peak memory starts from its parent's.
_WATCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run([sys.executable, *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print([time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss])
"""


class Measurement(NamedTuple):
    task: str
    program: str
    seconds: float
    peak_bytes: int | None = None
    note: str = ""


def timed(call, repeats=1):
    """The call's result, and its shortest wall time with BLAS on one thread."""
    times = []
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for _ in range(repeats):
            start = time.perf_counter()
            result = call()
            times.append(time.perf_counter() - start)
    return result, min(times)


def python(*arguments, repeats=1, env=None):
    """The shortest wall time of a Python process, and its peak memory in bytes."""
    watcher = [sys.executable, "-c", _WATCHER, *map(str, arguments)]
    runs = (subprocess.check_output(watcher, env=env) for _ in range(repeats))
    seconds, peak = min(map(json.loads, runs))
    return seconds, peak * (1 if sys.platform == "darwin" else 1024)


def command(*arguments, **options):
    """The same for the sparsr command."""
    return python("-m", "sparsr", *arguments, **options)
