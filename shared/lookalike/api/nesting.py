"""The limit on how deep metadata and filters may nest."""

from typing import TypeVar

T = TypeVar("T")

# Our JSON parser stops at 200 levels, and a stored record or a message adds some of its own.
MAX_NESTING = 32


def check_nesting(value: T) -> T:
    """Raise ValueError if lists and objects lie more than `MAX_NESTING` deep within `value`."""
    level: list[object] = [value]
    for _ in range(MAX_NESTING + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        if not holders:
            return value
        level = [v for each in holders for v in (each.values() if isinstance(each, dict) else each)]
    raise ValueError(f"lists and objects may nest at most {MAX_NESTING} levels deep")
