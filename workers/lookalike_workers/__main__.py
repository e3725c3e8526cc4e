"""`python -m lookalike_workers POOL` runs one pool."""

import argparse
import ctypes
import os
import platform

from lookalike.api.names import POOLS
from lookalike.compute.cores import CORES
from lookalike.service.logs import start_logging
from lookalike.service.settings import MB, Settings

# The numbers of two of `mallopt`'s parameters, from glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """SIFT takes and frees up to 70 MB a picture, which glibc would return to the kernel each time.

    Faulting it in again is a quarter of extraction. Blocks as large as Pillow's still go back.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 128 * MB)
        mallopt(_MMAP_THRESHOLD, 12 * MB)


def main() -> None:
    parser = argparse.ArgumentParser(prog="lookalike worker")
    parser.add_argument("pool", choices=POOLS)
    parser.add_argument("--concurrency", type=int)
    arguments = parser.parse_args()
    pool, settings = arguments.pool, Settings()
    concurrency = arguments.concurrency or (CORES if pool in ("extract", "search") else 1)
    # The numerical libraries read these when they load, so the imports below must come after.
    threads = str(max(1, CORES // 2) if pool in ("cluster", "train") else 1)
    if pool == "search":
        # Somebody is waiting, so a query's SIFT may use idle cores.
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", str(min(CORES, 4)))
        # A query that hangs the decoder must fail while its sender still waits, or be sent again.
        seconds = min(settings.decode_seconds, max(1, int(0.75 * settings.query_seconds)))
        settings = settings.model_copy(update={"decode_seconds": seconds})
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, threads)
    start_logging(settings.log_level)
    keep_freed_memory()

    from lookalike_workers.pool.app import run_pool

    run_pool(settings, pool, concurrency)


if __name__ == "__main__":
    main()
