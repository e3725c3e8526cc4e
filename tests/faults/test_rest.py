"""Processes that have nothing to do give their memory back, and work goes on as before."""

import subprocess
import sys

from tests.faults.traffic import Api, pictures, until
from tests.stack import Stack


def test_a_process_that_rests_is_replaced_unless_queries_need_it(tmp_path):
    with Stack(tmp_path, rest_seconds=0.5) as stack:
        api = Api(stack.url, stack.key, "pictures")
        _, learner = until(lambda: len(pids := stack.pids("cluster")) == 2 and pids, "a child")
        api.add(pictures("", range(4)))
        api.settle()
        assert len(api.found()) == 4
        searching = stack.pids("search")
        until(lambda: learner not in stack.pids("cluster"), "the end of the resting process")

        api.add(pictures("more/", range(4, 8)))
        api.settle()
        assert len(api.found()) == 8
        assert stack.pids("search") == searching
        assert '"level": "error"' not in stack.log("extract") + stack.log("cluster")


def test_a_pools_parent_loads_no_numerical_library_that_only_its_children_need():
    script = (
        "import sys, lookalike_workers.pool.app;"
        "print(*{'cv2', 'faiss', 'numba', 'scipy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
