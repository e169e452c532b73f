from types import SimpleNamespace

import numpy as np
from commands import texture

from sparsr import Image
from sparsr.evaluation.bench import timing
from sparsr.evaluation.bench.protocols import PROTOCOLS
from sparsr.evaluation.bench.run import run_protocol
from sparsr.pipeline.plan import Plan


def test_baselines_are_charged_for_the_pipeline_once_as_methods_are(tmp_path, monkeypatch):
    """By a clock that counts the pipeline's runs."""
    runs, run = [], Plan.result
    monkeypatch.setattr(Plan, "result", lambda *a, **named: runs.append(1) or run(*a, **named))
    clock = SimpleNamespace(perf_counter=runs.__len__, process_time=runs.__len__)
    monkeypatch.setattr(timing, "time", clock)
    files = {"a": lambda: Image(texture((40, 40)).astype(np.uint8), "YX")}
    results = run_protocol(PROTOCOLS["general"], files, methods=["adaptive"], cache=tmp_path)
    times = {record.method: record.figures["cpu_seconds"] for record in results.records}
    assert times == dict.fromkeys(["bicubic", "bicubic-step", "denoised-bicubic", "adaptive"], 1)
