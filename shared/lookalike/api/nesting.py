"""The limit on how deep metadata may nest."""

# Our JSON parser stops at 200 levels, and a stored record or an answer adds some of its own.
MAX_NESTING = 32


def depth(value: object) -> int:
    """How many levels of lists and objects it has. It does not recurse, so any depth will do."""
    levels, level = 0, [value]
    while holders := [each for each in level if isinstance(each, dict | list)]:
        level = [v for each in holders for v in (each.values() if isinstance(each, dict) else each)]
        levels += 1
    return levels


def check_nesting(fields: object) -> None:
    if depth(fields) > MAX_NESTING:
        raise ValueError(f"lists and objects may nest at most {MAX_NESTING} levels deep")
