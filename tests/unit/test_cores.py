import threading
from functools import partial

import pytest

from lookalike.compute import cores
from lookalike.compute.cores import side_by_side


@pytest.fixture(autouse=True)
def _four_cores(monkeypatch):
    monkeypatch.setattr(cores, "CORES", 4)


@pytest.mark.parametrize("threads", [0, 1, 2, 3, 9])
@pytest.mark.parametrize("count", [0, 1, 2, 7])
def test_results_keep_their_order(count, threads):
    assert side_by_side([partial(str, n) for n in range(count)], threads) == list("0123456"[:count])


def test_tasks_run_at_once_on_no_more_threads_than_cores():
    together = threading.Barrier(4, timeout=30)

    def task():
        together.wait()
        return threading.get_ident()

    assert len(set(side_by_side([task] * 8, 8))) == 4


def test_a_failure_in_another_thread_is_raised():
    with pytest.raises(ValueError, match="invalid literal"):
        side_by_side([int, partial(int, "x")], 2)
