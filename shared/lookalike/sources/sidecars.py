"""Sidecars: the `.xmp` files, and Google Takeout's `.json` files, that describe a picture.

A picture's name tells what its sidecars may be called. Names are compared by their *keys*, which
leave out letter case and the ending that Takeout adds.
"""

import os
import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import lru_cache, partial
from posixpath import splitext

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import MAX_ID_BYTES
from lookalike.schemas import MAX_TEXT_LENGTH, Sidecar
from lookalike.sources.descriptions import MAX_BYTES, from_takeout, from_xmp
from lookalike.sources.folders import as_id, stamp_of

# Takeout cuts a name to this length before it adds a copy's number and `.json`.
_CUT = 46
_PICTURE_CUT = 51  # With its extension.
_ANY_NUMBER = "(*)"
_ENDING = ".supplemental-metadata"
_NUMBERED = re.compile(r"(.*?)(\(\d+\))?", re.DOTALL)
# An edited copy shares the JSON of its original. The word is in the account's language.
_EDITED = re.compile(
    "-(edited|effects|bearbeitet|bewerkt|edytowane|editado|editat|ha editado|modificato|modifié"
    "|redigerad|redigeret|redigert|muokattu|upraveno|измененный|編集済み|已修改|수정됨)$"
)
# A walk comes back from a subfolder to the further files of the folders above it.
_OPEN_FOLDERS = 32


def is_sidecar(name: str) -> bool:
    return name[-5:].lower().endswith((".xmp", ".json"))


def sidecar_key(path: str) -> str:
    folder, name = _split(path)
    if not name.endswith(".json"):
        return folder + name
    body, number = _numbered(name.removesuffix(".json"))
    return f"{folder}{_without_ending(body)}{number}.json"


def own_keys(path: str, said: Iterable[Sidecar]) -> list[str]:
    """A JSON whose name was cut goes by the picture that it names: many may be cut alike.

    Its number counts all of these, so it may also be the only JSON of a picture that has none.
    """
    folder, name = _split(path)
    body, number = _numbered(name.removesuffix(".json"))
    title = next((each.picture for each in said if each.picture), "")
    stem, extension = splitext(unicodedata.normalize("NFC", title).lower())
    if len(body) != _CUT or len(stem) < _CUT or _plain(stem[:_CUT]) != _plain(body):
        return [sidecar_key(path)]
    stems = {stem, stem[: _PICTURE_CUT - max(len(extension), len(".jpg"))]}
    numbers = (number, _ANY_NUMBER) if number else ("",)
    return [f"{folder}{_plain(each)}{n}.title" for each in stems for n in numbers]


def _plain(stem: str) -> str:
    """Takeout puts `_` for some signs in a file's name, but not in the `title`."""
    return re.sub(r"['&?%;:/\\*<>|\"]", "_", stem).rstrip("-")


def wanted_keys(picture: str) -> list[list[str]]:
    """The keys that its JSON may have, and those that its XMP may have, each from the best on."""
    folder, name = _split(picture)
    stem, extension = splitext(name)
    jsons = [
        f"{folder}{_plain(original)}{each}.title"
        for original, number in (_originals(stem) if len(stem) >= _CUT else ())
        for each in (number, number or _ANY_NUMBER)
    ]
    jsons += [
        f"{folder}{_without_ending(body)}{number}.json"
        for original, number in _originals(stem)
        for body in (original + extension, (original + extension)[:_CUT], original)
    ]
    return [jsons, [f"{folder}{name}.xmp", f"{folder}{stem}.xmp"]]


def chosen_keys(picture: str, present: Container[str]) -> list[str]:
    """At most one of each kind. The XMP comes last, so that it overrules the JSON."""
    found = (next((key for key in keys if key in present), "") for keys in wanted_keys(picture))
    return list(filter(None, found))


def picture_stems(picture: str) -> set[str]:
    """A picture and each sidecar that it may want have a stem in common."""
    folder, name = _split(picture)
    stems = (original for original, _ in _originals(splitext(name)[0]))
    return {folder + each for stem in stems for each in (stem, stem[:_CUT])}


def sidecar_stems(key: str) -> set[str]:
    body, extension = splitext(key)
    body = _numbered(body)[0] if extension == ".json" else body
    return {body, splitext(body)[0]}


def _split(path: str) -> tuple[str, str]:
    folder, slash, name = as_id(path).rpartition("/")
    return folder + slash, name.lower()


def _numbered(name: str) -> tuple[str, str]:
    found = _NUMBERED.fullmatch(name)
    assert found
    return found[1], found[2] or ""


def _originals(stem: str) -> list[tuple[str, str]]:
    """What Takeout may have made a stem from: `a-edited(1)` is the second file named `a`."""
    plain, number = _numbered(stem)
    found = [(stem, ""), (_EDITED.sub("", plain), number), (_EDITED.sub("", stem), "")]
    return list(dict.fromkeys(found))


def _without_ending(body: str) -> str:
    """The cut may fall anywhere in it."""
    rest, dot, last = body.rpartition(".")
    return rest if dot and _ENDING.startswith(dot + last) else body


def read_sidecar(name: str, read: Callable[[int], bytes]) -> tuple[Sidecar, ...]:
    """What a file says, if it is a sidecar. `read` gives up to so many of its bytes."""
    name, notes = as_id(name).rpartition("/")[2][:MAX_ID_BYTES], list[str]()
    parse = from_xmp if name.lower().endswith(".xmp") else from_takeout
    try:
        content = read(MAX_BYTES + 1)
        found = parse(content, notes) if content else None
    except (ValueError, OSError, LookalikeError) as error:
        if isinstance(error, LookalikeError) and error.temporary:
            raise
        cause = str(getattr(error, "strerror", None) or error).rstrip(".")
        return (Sidecar(name=name, note=f"{name} was not read: {cause}."[:MAX_TEXT_LENGTH]),)
    own = {"name": name, "note": " ".join(notes) or None}
    return (Sidecar(**vars(found) | own),) if found else ()


def read_beside(
    picture: str, found: Iterable[tuple[str, str]], read: Callable[[str, int], bytes]
) -> tuple[Sidecar, ...]:
    """The sidecars that a finder has `found`. `read` takes a path like the picture's."""
    paths = (picture[: picture.rfind("/") + 1] + name for name, _ in found)

    def content(path: str, count: int) -> bytes:
        return read(path, count) or b" "  # An emptied one is damaged, and has not been removed.

    return tuple(each for path in paths for each in read_sidecar(path, partial(content, path)))


class SidecarFinder:
    """Finds sidecars in folders that can be listed. `listing` gives a folder's names and stamps."""

    def __init__(
        self, listing: Callable[[str], Iterable[tuple[str, str]]], read: Callable[[str, int], bytes]
    ) -> None:
        def keys(folder: str, name: str) -> list[str]:
            is_cut = len(splitext(sidecar_key(name))[0]) >= _CUT and name[-5:].lower() == ".json"
            return own_keys(name, read_beside(folder, [(name, "")], read) if is_cut else ())

        @lru_cache(_OPEN_FOLDERS)
        def by_key(folder: str) -> Mapping[str, tuple[str, str]]:
            found = sorted(each for each in listing(folder) if is_sidecar(each[0]))
            return {key: (name, stamp) for name, stamp in found for key in keys(folder, name)}

        self._by_key = by_key

    def beside(self, path: str) -> list[tuple[str, str]]:
        """The name and the stamp of each sidecar of a picture."""
        folder, slash, name = path.rpartition("/")
        found = self._by_key(folder + slash)
        return [found[key] for key in chosen_keys(name, found)] if found else []


def on_disk(folder: str, *, follow_links: bool = False) -> Iterator[tuple[str, str]]:
    """A listing for `SidecarFinder`. The walk reports a folder that cannot be read."""
    with suppress(OSError), os.scandir(folder or ".") as entries:
        for entry in entries:
            if is_sidecar(entry.name) and entry.is_file(follow_symlinks=follow_links):
                with suppress(FileNotFoundError):
                    yield entry.name, stamp_of(entry.stat())
