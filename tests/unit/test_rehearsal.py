import subprocess
import sys

SCRIPT = """
import sys
from numba.core.dispatcher import Dispatcher
from lookalike_workers.search import rehearsal

rehearsal().join()
for name, module in list(sys.modules.items()):
    for kernel in vars(module).values() if name.startswith("lookalike.") else ():
        if isinstance(kernel, Dispatcher):
            print(kernel.__name__, len(kernel.signatures))
print("sklearn", int("sklearn" not in sys.modules))
"""


def test_a_search_process_compiles_every_kernel_before_its_first_query_and_learns_nothing_slow():
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    assert len(lines) > 5
    assert [line for line in lines if line.endswith(" 0")] == []
