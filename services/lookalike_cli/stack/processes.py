"""Finds a stack's processes by a mark in their environment, and starts each part afresh.

A pid file names one process and goes stale. The mark is inherited, so it also finds the children
of a worker that was killed, and everything that a killed supervisor left behind.

The supervisor starts every part as `python -m lookalike_cli.stack.processes`, so this module
imports next to nothing.
"""

import contextlib
import json
import os
import time
from collections.abc import Iterable
from pathlib import Path

import psutil

HOME_MARK = "LOOKALIKE_STACK_HOME"
PART_MARK = "LOOKALIKE_STACK_PART"
PLAN_FILE = "run/plan.json"


def find(home: Path, part: str | None = None) -> list[psutil.Process]:
    """The living processes of the stack in `home`, or of one of its parts, oldest first."""
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            marks = process.environ()
            if marks.get(HOME_MARK) == str(home) and part in (None, marks.get(PART_MARK)):
                found.append((process.create_time(), process.pid, process))
    return [process for _, pid, process in sorted(found) if pid != os.getpid()]


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    wait(processes, seconds=10)


def wait(processes: Iterable[psutil.Process], seconds: float, pause: float = 0.02) -> None:
    """Wait until they have ended. Unlike psutil's, this does not wait for a zombie to be reaped."""
    deadline = time.monotonic() + seconds
    for process in processes:
        while is_alive(process) and time.monotonic() < deadline:
            time.sleep(pause)


def is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _exec_part() -> None:
    home, part = Path(os.environ[HOME_MARK]), os.environ[PART_MARK]
    # The children of this part's last run may still hold its port, or take work from its queue.
    kill(find(home, part))
    command = json.loads((home / PLAN_FILE).read_bytes())["commands"][part]
    if part == "minio":
        # A bulk upload keeps it busy on every core, and queries come first.
        os.nice(10)
    os.execv(command[0], command)


if __name__ == "__main__":
    _exec_part()
