import threading

import numpy as np
import pytest

import sparsr
from sparsr import Cancelled, cancelled_by
from sparsr._core.threads import parallel_map, using_threads


@pytest.mark.parametrize("threads", [1, 3])
def test_nested_work_stops_on_every_thread(threads):
    stop, done, before = threading.Event(), [], threading.active_count()

    def piece(number):
        done.append(number)
        stop.set()

    with pytest.raises(Cancelled), cancelled_by(stop), using_threads(threads):
        parallel_map(lambda _: parallel_map(piece, range(100)), range(100))
    assert 1 <= len(done) <= threads
    assert threading.active_count() == before


def test_a_cancelled_plan_runs_again():
    picture, stop = np.random.default_rng(0).random((40, 40)), threading.Event()
    plan = sparsr.plan(picture, noise=0)
    with pytest.raises(Cancelled), cancelled_by(stop):
        plan.run(progress=lambda *report: stop.set())
    assert np.array_equal(plan.run(), sparsr.upscale(picture, noise=0))
