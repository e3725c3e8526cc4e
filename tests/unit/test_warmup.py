import subprocess
import sys

SCRIPT = """
import sys
from numba.core.dispatcher import Dispatcher
from lookalike_workers.search import warm_up

warm_up().join()
modules = [module for name, module in sys.modules.items() if name.startswith("lookalike.")]
kernels = {k for module in modules for k in vars(module).values() if isinstance(k, Dispatcher)}
# One that another kernel calls is compiled as a part of that one.
called = {name for kernel in kernels for name in kernel.py_func.__code__.co_names}
for kernel in kernels:
    if kernel.__name__ not in called:
        print(kernel.__name__, len(kernel.signatures))
print("sklearn", int("sklearn" not in sys.modules))
"""


def test_a_search_process_compiles_every_kernel_before_its_first_query_and_learns_nothing_slow():
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True).splitlines()
    assert len(lines) > 5
    assert [line for line in lines if line.endswith(" 0")] == []
