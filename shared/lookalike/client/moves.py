"""Tells a moved file from a new one: it has the bytes of a picture whose own file is gone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from lookalike.schemas import DeclaredFile


class Departures:
    """The stored pictures whose files are `gone`, and those whose fate is `unknown`."""

    def __init__(
        self,
        gone: list[str],
        unknown: list[str],
        sha256s: Mapping[str, str],
        new_ids: Iterable[str],
        *,
        prune: bool,
    ) -> None:
        self.gone, self.unknown = gone, unknown
        self.moved: set[str] = set()
        """Those that have been found under another id."""
        self._erasable = set(gone) if prune else set()
        self._awaited = Counter(map(_name, new_ids))
        self._by_bytes: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for image_id in sorted([*gone, *unknown], reverse=True):
            self._by_bytes[sha256s[image_id]][_name(image_id)].append(image_id)

    @property
    def deleted(self) -> list[str]:
        return [image_id for image_id in self.gone if image_id not in self.moved]

    def trace(self, file: DeclaredFile) -> DeclaredFile | None:
        """A new file as a move, if it is one. Among equal files, its name and order tell which."""
        self._awaited[_name(file.id)] -= 1
        by_name = self._by_bytes.get(file.sha256 or "")
        if not by_name:
            return None
        name = _name(file.id) if _name(file.id) in by_name else next(iter(by_name))
        old = by_name[name][-1]
        # A file of that very name is still to come, and has the better claim.
        lent = name != _name(file.id) and self._awaited[name] > 0
        if not lent:
            self.moved.add(by_name[name].pop())
            if not by_name[name]:
                del by_name[name]
        keep_old = lent or old not in self._erasable
        return file.model_copy(update={"moved_from": old, "keep_old": keep_old})


def _name(image_id: str) -> str:
    return image_id.rpartition("/")[2]
