"""`python -m lookalike_workers POOL` runs one pool."""

import argparse
import os

from lookalike.api.names import POOLS
from lookalike.compute.cores import CORES
from lookalike.service.logs import start_logging
from lookalike.service.settings import Settings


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
        os.environ["LOOKALIKE_DECODE_SECONDS"] = str(seconds)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, threads)
    start_logging(settings.log_level)

    from lookalike_workers.pool.app import run_pool

    run_pool(settings, pool, concurrency)


if __name__ == "__main__":
    main()
