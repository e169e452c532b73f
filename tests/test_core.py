import threading

import numpy as np
import pytest

from sparsr import SparsrError
from sparsr._core.files import atomic_path
from sparsr._core.progress import reporting_to, track
from sparsr._core.threads import parallel_map, parallel_stream, thread_count, using_threads


def test_results_keep_their_order_and_nested_work_is_serial():
    with using_threads(3):
        found = parallel_map(lambda n: (n, thread_count()), range(20))
    assert found == [(n, 1) for n in range(20)]


def test_a_failure_in_a_worker_reaches_the_caller_and_leaves_no_thread():
    before = threading.active_count()
    with using_threads(2), pytest.raises(ZeroDivisionError):
        list(parallel_stream(lambda n: 1 / (n - 5), range(100)))
    assert threading.active_count() == before


@pytest.mark.parametrize("threads", [0, -1, 1.5, "2"])
def test_a_bad_thread_count_is_refused(threads):
    with pytest.raises(SparsrError, match="threads"), using_threads(threads):
        pass


def test_progress_counts_each_step():
    heard = []
    with reporting_to(lambda *step: heard.append(step)):
        assert list(track("ab", "Spelling")) == ["a", "b"]
    assert heard == [("Spelling", done, 2) for done in range(3)]


def test_an_interrupted_write_keeps_the_old_file(tmp_path):
    path = tmp_path / "result.npy"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_path(path) as partial:
        np.save(partial, np.zeros(3))
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
