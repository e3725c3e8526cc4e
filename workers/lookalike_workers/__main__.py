"""`python -m lookalike_workers POOL` runs one pool."""

import argparse
import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from lookalike.api.names import POOLS
from lookalike.compute.cores import CORES
from lookalike.service.logs import start_logging
from lookalike.service.settings import Settings
from lookalike.service.shares import WHOLE, Share

# With two processes for models, a query need not wait for a whole batch of an ingest.
_CONCURRENCY = {"extract": CORES, "search": CORES, "models": 2}


def main() -> None:
    parser = argparse.ArgumentParser(prog="lookalike worker")
    parser.add_argument("pool", choices=[*POOLS, "models", "shard"])
    parser.add_argument("--shard", type=Share.parse, default=Settings().shard or WHOLE)
    parser.add_argument("--concurrency", type=int)
    arguments = parser.parse_args()
    pool, share = arguments.pool, arguments.shard
    if pool == "search":
        os.environ["LOOKALIKE_SHARD"] = str(share)
    settings = Settings()
    concurrency = arguments.concurrency or _CONCURRENCY.get(pool, 1)
    # The numerical libraries read these when they load, so the imports below must come after.
    threads = str(max(1, CORES // 2) if pool in ("cluster", "train") else 1)
    if pool == "models":
        threads = str(max(1, CORES // concurrency))
    if pool == "search":
        # Somebody is waiting, so a query's SIFT may use idle cores.
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", str(min(CORES, 4)))
        # A query that hangs the decoder must fail while its sender still waits, or be sent again.
        seconds = min(settings.decode_seconds, max(1, int(0.75 * settings.query_seconds)))
        os.environ["LOOKALIKE_DECODE_SECONDS"] = str(seconds)
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, threads)
    start_logging(settings.log_level)

    # Imports make no garbage, and children share the pages that the collector leaves alone.
    gc.disable()
    from lookalike_workers.pool.app import run_pool

    if pool == "shard":
        # Its search worker holds the other end of this pipe.
        _stop_after(lambda: os.read(0, 1))
    with _shard_beside(concurrency) if pool == "search" and share != WHOLE else nullcontext():
        run_pool(settings, pool, concurrency)


@contextmanager
def _shard_beside(concurrency: int) -> Iterator[None]:
    """Runs the half of a search worker that holds its rows. Neither half outlives the other."""
    command = [sys.executable, "-P", "-m", __package__, "shard", f"--concurrency={concurrency}"]
    shard = subprocess.Popen(command, stdin=subprocess.PIPE)
    _stop_after(shard.wait)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if shard.returncode:
            raise SystemExit(f"The shard's process ended with status {shard.returncode}.")
        shard.terminate()
        shard.wait()


def _stop_after(event: Callable[[], object]) -> None:
    def watch() -> None:
        event()
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    main()
