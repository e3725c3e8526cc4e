"""What a feature is timed with: a stack at rest, a collection, and two clocks."""

import os
import resource
import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from lookalike.storage.collections import find_collection
from lookalike.storage.ledger import Work, backlog
from lookalike.storage.servers.store import Store
from lookalike_cli.output import plural
from lookalike_cli.stack import processes
from tests.api import eventually
from tests.benchmarks.speed.features.floors import Floor

NAME = "pictures"
FILES = 40
"""In the usual collection."""


def among(times):
    return f"among {plural(FILES * times, 'file')}"


@dataclass(frozen=True)
class Case:
    """One row of the table. A feature yields it, and may tidy up afterwards."""

    title: str
    size: str
    floor: Floor
    client: Callable[[], object] | None = None
    command: Sequence[object] | Callable[[], object] | None = None
    """The arguments of `lookalike`, or a function that runs it."""
    prepare: Callable[[], object] = lambda: None
    """Before the client's turn and before the command's. It is not timed."""
    undo: Callable[[str], object] = lambda way: None
    """After each of them, given `client` or `command`. Nor is this."""
    runs: int = 1
    """With several, one more warms up, and the median counts."""
    page: dict[str, str] | None = None
    """A link to the web page, which is timed from being opened until it shows a picture."""


@dataclass(frozen=True)
class Cost:
    seconds: float
    parts: dict[str, float]
    """The mean processor time of each part of the stack, and of the caller."""

    @property
    def busy(self):
        return sum(self.parts.values())

    def __str__(self):
        parts = (f"{part} {s:.3f}" for part, s in self.parts.items() if s > self.busy / 50)
        return f"{self.seconds:.3f} s, and {self.busy:.3f} of processor time ({', '.join(parts)})"


class Bench:
    def __init__(self, stack, client, tab, samples, largest):
        self.stack, self.client, self._tab, self.samples = stack, client, tab, samples
        self.store, self._largest, self._times = Store(stack.settings), largest, 0

    def fill(self, times=None):
        """Have the collection NAME at this size, by default the largest. Gives its folder."""
        times = times or self._largest
        folder = self.samples.collection(times * FILES)
        if times != self._times:
            if self._times:
                self.client.delete_collection(NAME)
            self.client.add(NAME, folder)
            self._times = times
            self.rest()
        return folder

    @property
    def collection(self):
        return find_collection(self.store, NAME)

    def rest(self):
        """Wait until no work is left but folds, which are slight and wait for seconds."""
        names = [collection.name for collection in self.client.collections()]
        for name in names:
            self.client.wait_until_idle(name)
        folds = [find_collection(self.store, name).lane(Work.FOLD) for name in names]
        eventually(
            lambda: backlog(self.store, "extract") <= sum(f.size(self.store) for f in folds), 300
        )

    def measure(self, case):
        command, costs = case.command, {}
        if isinstance(command, Sequence):
            command = lambda: self.stack.cli(*case.command)  # noqa: E731
        # A command's start alone takes longer than most of what is run many times.
        turns = ("client", case.client, case.runs), ("command", command, min(case.runs, 3))
        for way, work, runs in (*turns, ("page", case.page and partial(self._show, case.page), 3)):
            if work:
                self.rest()
                case.prepare()
                costs[way] = self._cost(work, runs)
                case.undo(way)
        self.rest()
        case.floor.prepare()
        return costs | {"floor": self._cost(case.floor.run, case.runs)}

    def _show(self, route):
        self._tab.goto(self.client.sign_in_link(collection=NAME, **route), wait_until="commit")
        self._tab.wait_for_function("() => [...document.images].some((each) => each.naturalWidth)")
        self._tab.goto("about:blank")

    def _cost(self, work, runs):
        if runs > 1:
            work()
        before, own, times = self._busy(), _own_time(), []
        for _ in range(runs):
            started = time.perf_counter()
            work()
            times.append(time.perf_counter() - started)
        parts = Counter(caller=(_own_time() - own) / runs)
        for (part, _), seconds in (self._busy() - before).items():
            parts[part] += seconds / runs
        return Cost(statistics.median(times), dict(parts.most_common()))

    def _busy(self):
        """Seconds of processor time so far, by part and process."""
        return Counter(
            {
                (process.environ()[processes.PART_MARK], process.pid): _time_of(process)
                for process in processes.find(self.stack.home)
            }
        )


def _time_of(process):
    """Linux has a clock for each process, which is finer than the ticks that it reports."""
    if os.uname().sysname == "Linux":
        return time.clock_gettime(~process.pid << 3 | 2)
    return sum(process.cpu_times()[:2])


def _own_time():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
