"""Joining a manifest's rows to pictures.

A spreadsheet names a file with more leading folders than its id has, or with fewer, with
backslashes, and in any letter case. A row joins the picture that shares most of its path.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from lookalike.schemas import Joins

_ABSOLUTE = re.compile(r"[/\\~]|\.\.[/\\]|[A-Za-z]+:[/\\]")


class Target(NamedTuple):
    joins: Joins
    id: str | None = None
    reason: str | None = None
    """Why it is ambiguous."""


@dataclass
class _Fit:
    """The pictures that fit a row best."""

    quality: tuple[int, bool, bool, bool]
    """How many names of the path they share, whether in the same case, whether they are being
    added, and whether the row has their very id."""
    ids: list[str]
    """The first two."""
    count: int = 1


def as_id(name: str) -> str:
    """The path without the empty, `.` and `..` parts that an id cannot have."""
    return "/".join(part for part in name.split("/") if part not in ("", ".", ".."))


def join(
    rows: Collection[str],
    file_ids: Collection[str],
    stored_ids: Iterable[str],
    *,
    others_join: bool = False,
) -> dict[str, Target]:
    """Each row's target, by its name. `others_join`: the manifest's other rows joined by id.

    `stored_ids` is read only if some row is not the whole or the end of a file's id.
    """
    fits: dict[str, _Fit] = {}
    paths = {name: _path(name) for name in rows}
    _find_fits(fits, paths, file_ids, added=True)
    unsure = {
        name: path
        for name, path in paths.items()
        if name not in fits or fits[name].quality[:2] != (path.count("/") + 1, True)
    }
    held: set[str] = set()
    if unsure:
        names, known = set(map(file_name, unsure.values())), set(file_ids)
        held = {i for i in stored_ids if file_name(i) in names and i not in known}
        _find_fits(fits, unsure, held, added=False)
    # The files have been copied out of the folder that every row names, into one of another name.
    if not others_join and all(map(_ABSOLUTE.match, rows)):
        while not fits and (paths := _without_shared_folder(paths)):
            _find_fits(fits, paths, file_ids, added=True)
            # Among all stored pictures, a bare file name could be any other folder's.
            _find_fits(fits, {n: p for n, p in paths.items() if "/" in p}, held, added=False)

    claims = Counter(fit.ids[0] for fit in fits.values() if fit.count == 1)
    targets = dict.fromkeys(rows, Target("nothing"))
    for name, fit in fits.items():
        first = fit.ids[0]
        if fit.count > 1:
            why = f"The row fits {fit.count:,} files, such as {first!r} and {fit.ids[1]!r}."
            targets[name] = Target("ambiguous", reason=f"{why} Write its folder too.")
        elif claims[first] > 1 and name != first:
            why = f"Another row names {first!r} too. Keep one of them."
            targets[name] = Target("ambiguous", reason=why)
        else:
            targets[name] = Target("file" if fit.quality[2] else "stored", first)
    return targets


def _find_fits(
    fits: dict[str, _Fit], paths: Mapping[str, str], ids: Iterable[str], *, added: bool
) -> None:
    """A row fits a picture if either's path is the end of the other's."""
    whole, ending = defaultdict(list), defaultdict(list)
    for name, path in paths.items():
        first, *others = _ends(path.casefold())
        whole[first].append(name)
        for end in others:
            ending[end].append(name)
    for image_id in ids:
        ends = _ends(_path(image_id))
        found = [(name, end) for end in ends for name in whole.get(end.casefold(), ())]
        for name, end in found + [(n, ends[0]) for n in ending.get(ends[0].casefold(), ())]:
            quality = end.count("/") + 1, paths[name].endswith(end), added, name == image_id
            if name not in fits or quality > fits[name].quality:
                fits[name] = _Fit(quality, [image_id])
            elif quality == (fit := fits[name]).quality:
                fit.ids, fit.count = sorted([*fit.ids, image_id])[:2], fit.count + 1


def _path(name: str) -> str:
    return as_id(name.replace("\\", "/"))


def file_name(path: str) -> str:
    """The last part of a path, in lower case. A row fits only pictures that have the same."""
    return _path(path).rpartition("/")[2].casefold()


def _ends(path: str) -> list[str]:
    """The path, and all that is left of it as leading folders go."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _without_shared_folder(paths: Mapping[str, str]) -> dict[str, str]:
    """The paths without their first folder. Empty unless they all begin with the same one."""
    split = {name: path.partition("/") for name, path in paths.items()}
    if len({folder for folder, _, _ in split.values()}) > 1:
        return {}
    rests = {name: rest for name, (_, _, rest) in split.items()}
    return rests if all(rests.values()) else {}
