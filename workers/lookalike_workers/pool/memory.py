"""A child process keeps its memory while it has work, and gives it back when it rests."""

import ctypes
import os
import platform
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from billiard.pool import EX_RECYCLE

from lookalike.service.settings import MB

# The numbers of two of `mallopt`'s parameters, from glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


class Rest:
    """Calls `begin` once whenever no task has come for some `seconds`, and never during a task."""

    def __init__(self, seconds: float, begin: Callable[[], None]) -> None:
        self._seconds, self._begin = seconds, begin
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    @contextmanager
    def put_off(self) -> Iterator[None]:
        with self._lock:
            if self._timer:
                self._timer.cancel()
            try:
                yield
            finally:
                self._timer = threading.Timer(self._seconds, self._ring)
                self._timer.daemon = True
                self._timer.start()

    def _ring(self) -> None:
        with self._lock:
            if self._timer is threading.current_thread():
                self._begin()


def keep_freed_memory() -> None:
    """Each picture takes and frees tens of megabytes, which glibc would return to the kernel.

    Faulting them in again costs as much as filling them. Blocks as large as Pillow's still go back.
    """
    if _GLIBC:
        _GLIBC.mallopt(_TRIM_THRESHOLD, 128 * MB)
        _GLIBC.mallopt(_MMAP_THRESHOLD, 12 * MB)


def return_freed_memory() -> None:
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def start_afresh() -> None:
    """The pool replaces this process with a new one, which has no memory of its own yet."""
    os._exit(EX_RECYCLE)
