"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from lookalike.api.errors import LookalikeError

# A cell may also begin after a semicolon, tab or line break: a spreadsheet that expects another
# separator than the comma splits there, in spite of the quotes.
_CELL_START = r"(?:^|(?<=[;\t\r\n]))"
# What has an apostrophe already gets another, so that `unguarded` can always take one away.
_FORMULA = r"(?=[\s\"']*[=+\-@\uff1d\uff0b\uff0d\uff20])"
_FORMULA_START = re.compile(_CELL_START + _FORMULA)
_GUARD = re.compile(f"{_CELL_START}'{_FORMULA}")


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write rows to a file opened with `newline=""`. None becomes an empty cell.

    Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers do not.
    """
    writer = csv.writer(file)
    writer.writerow(map(_guarded, header))
    writer.writerows(map(_guarded, row) for row in rows)


def joined_names(names: Iterable[str]) -> str:
    """With commas between them. As in CSV, one that holds a comma stands in double quotes."""
    return ",".join('"' + name.replace('"', '""') + '"' for name in names)


def split_names(text: str) -> list[str]:
    try:
        rows = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True)
        return [name for row in rows for name in row]
    except csv.Error as error:
        raise LookalikeError("invalid_request", f"The names cannot be read: {error}.") from None


def unguarded(cell: str) -> str:
    """A cell of `write_csv`, without the apostrophes that it added."""
    return _GUARD.sub("", cell)


def _guarded(value: object) -> object:
    if value is None or isinstance(value, int | float):
        return value
    return _FORMULA_START.sub("'", str(value))
