"""Everything that the CLI prints. Names and labels come from anyone, so all text is escaped."""

import json
import math
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from pathlib import Path

import typer
from pydantic import ValidationError
from pydantic_core import to_jsonable_python
from rich.cells import cell_len, set_cell_size

from lookalike.sources.spreadsheets import write_csv

# Control characters, line separators, overrides of direction, and the bytes of an undecodable name.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_GAP = "  "


def printable(value: object) -> str:
    """`value` as one line, with whatever could steer a terminal spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(value))


def say(line: str = "") -> None:
    """Print a result."""
    print(printable(line), flush=True)


def note(line: str) -> None:
    """Print a remark that a pipe should not get."""
    print(printable(line), file=sys.stderr, flush=True)


def show_json(value: object) -> None:
    print(json.dumps(to_jsonable_python(value), indent=2))


def show_json_line(value: object) -> None:
    print(json.dumps(to_jsonable_python(value)))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In a pipe nothing is folded, so that each row stays one line."""
    cells = [["" if cell is None else printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(header, *cells, strict=True)]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else math.inf
    if sum(widths) + len(_GAP) * (len(widths) - 1) > room:
        return _show_folded(header, cells)
    title, *lines = (
        _GAP.join(map(set_cell_size, row, widths)).rstrip() for row in [header, *cells]
    )
    typer.secho(title, bold=True)
    return print(*lines, sep="\n", end="\n" * bool(lines), flush=True)


def _show_folded(header: Sequence[str], cells: Iterable[Sequence[str]]) -> None:
    """Rich takes about a millisecond for each row, so only a table that is too wide goes here."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = (Column(name, overflow="fold") for name in header)
    table = Table(*columns, box=None, pad_edge=False, header_style="bold")
    for row in cells:
        table.add_row(*map(Text, row))
    Console().print(table)


def show_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    write_csv(sys.stdout, list(map(printable, header)), (list(map(_cell, row)) for row in rows))


def _cell(value: object) -> object:
    """Line breaks and tabs stay, since `\\n` could not be told from a backslash and a letter."""
    if not isinstance(value, str):
        return value
    return re.sub(r"[^\n\t]+", lambda found: printable(found[0]), value)


def confirm(question: str, *, yes: bool = False) -> None:
    """Abort unless the user agrees. With `yes`, or with no terminal, nobody is asked."""
    if not yes and sys.stdin.isatty():
        typer.confirm(printable(question), abort=True, err=True)


def command_line(*arguments: object) -> str:
    """A `lookalike` command that reaches this program and this home when pasted into any shell."""
    script = Path(sys.executable).with_name("lookalike")
    program = [str(script)] if script.exists() else [sys.executable, "-m", "lookalike_cli"]
    if shutil.which("lookalike") == str(script):
        program = ["lookalike"]
    home = os.environ.get("LOOKALIKE_HOME")
    prefix = f"LOOKALIKE_HOME={shlex.quote(str(Path(home).resolve()))} " if home else ""
    return prefix + shlex.join([*program, *map(str, arguments)])


def moment(when: datetime | None) -> str:
    return when.astimezone().strftime("%Y-%m-%d %H:%M:%S") if when else ""


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def describe_error(error: Exception) -> str:
    if isinstance(error, ValidationError):
        prefix = "LOOKALIKE_" if error.title == "Settings" else ""
        problems = []
        for problem in error.errors():
            field = ".".join(map(str, problem["loc"]))
            name = prefix + field.upper() if prefix else field
            message = problem["msg"].removeprefix("Value error, ")
            problems.append(f"{name}: {message}" if name else message)
        return "; ".join(problems)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return str(error)
