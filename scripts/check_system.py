"""Fails with a message where Lookalike cannot be installed. `make` and `pip install .` run it.

Without it, pip names one missing wheel, or starts to compile a library. An old Python must be able
to run this file too.
"""

import platform
import re
import sys
import sysconfig

# ONNX Runtime has no wheels for a later Python, Faiss none for an older macOS or a free-threaded
# Python, Numba none for an Intel Mac or musl, and PyAV none for an older glibc.
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
OLDEST = {("glibc", "x86_64"): (2, 28), ("glibc", "aarch64"): (2, 28), ("macOS", "arm64"): (15, 0)}
SUPPORTED = """\
Lookalike needs CPython 3.11 to 3.14 (64-bit, not free-threaded), on one of:
  - Linux with glibc 2.28 or later, on x86-64 or ARM64. On Windows, use WSL 2.
  - macOS 15 or later, on Apple silicon.
The Python client alone needs only Python 3.11 or later: pip install ./shared"""


def check() -> None:
    python = [platform.python_implementation(), ".".join(platform.python_version_tuple()[:2])]
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        python.append("(free-threaded)")
    if sys.maxsize < 2**32:
        python.append("(32-bit)")
    system, version = platform.system(), ""
    if system == "Darwin":
        system, version = "macOS", platform.mac_ver()[0]
    elif system == "Linux":
        library, version = platform.libc_ver()
        system = library if library == "glibc" else "Linux without glibc"
    oldest = OLDEST.get((system, platform.machine()))
    release = (*map(int, re.findall(r"\d+", version)), 0)
    if python not in [["CPython", each] for each in PYTHONS] or not oldest or release < oldest:
        found = " ".join(filter(None, [*python, "on", system, version]))
        sys.exit(f"This is {found}, {platform.machine()}.\n{SUPPORTED}")


if __name__ == "__main__":
    check()
