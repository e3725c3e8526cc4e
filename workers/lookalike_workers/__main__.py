"""`python -m lookalike_workers POOL` runs one pool."""

import argparse
import os

from lookalike.logs import start_logging
from lookalike.names import POOLS
from lookalike.settings import Settings


def main() -> None:
    parser = argparse.ArgumentParser(prog="lookalike worker")
    parser.add_argument("pool", choices=POOLS)
    parser.add_argument("--concurrency", type=int)
    arguments = parser.parse_args()
    pool, settings = arguments.pool, Settings()
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    concurrency = arguments.concurrency or (cores if pool in ("extract", "search") else 1)
    # The numerical libraries read these when they load, so the imports below must come after.
    threads = str(max(1, cores // 2) if pool in ("cluster", "train") else 1)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, threads)
    if pool == "search":
        # A query that hangs the decoder must fail while its sender still waits, or be sent again.
        seconds = min(settings.decode_seconds, max(1, int(0.75 * settings.query_seconds)))
        settings = settings.model_copy(update={"decode_seconds": seconds})
    start_logging(settings.log_level)

    from lookalike_workers.app import run_pool

    run_pool(settings, pool, concurrency)


if __name__ == "__main__":
    main()
