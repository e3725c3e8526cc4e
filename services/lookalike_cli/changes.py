"""Showing what has changed in a folder, and seeing a sync through."""

from collections.abc import Iterable
from itertools import islice

from lookalike.schemas import ChangeKind
from lookalike_cli.output import say

EXAMPLES = 10
TITLES: dict[ChangeKind, str] = {
    "new": "New",
    "changed": "Changed",
    "moved": "Moved",
    "deleted": "Deleted",
    "kept": "Not found but kept, as their folder is missing, empty or unreadable",
    "removed": "Left out, as they were removed from the collection",
    "failed": "Would fail",
}


def show_some(title: str, count: int, lines: Iterable[str], most: int | None = EXAMPLES) -> None:
    if count:
        say(f"{title}: {count:,}")
        for line in islice(lines, most):
            say(f"  {line}")
        if most and count > most:
            say(f"  and {count - most:,} more")
