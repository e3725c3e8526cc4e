"""The cores that this process may use, and sharing one query's work among them."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def side_by_side(tasks: Sequence[Callable[[], T]], threads: int) -> list[T]:
    """The results, in order, of tasks that release the GIL. This thread is one of the `threads`.

    Each thread takes its whole share at once: many tasks are too short to hand over singly.
    """

    def run(share: Sequence[Callable[[], T]]) -> list[T]:
        return [task() for task in share]

    threads = min(threads, CORES)
    if threads < 2:
        return run(tasks)
    with ThreadPoolExecutor(threads - 1) as pool:
        others = pool.map(run, [tasks[first::threads] for first in range(1, threads)])
        shares = [run(tasks[::threads]), *others]
    return [shares[number % threads][number // threads] for number in range(len(tasks))]
