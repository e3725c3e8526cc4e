"""The comparison of folders with what a collection holds of them: uploaded or in place alike.

A file is paired with a picture by its content first, then by its identity on disk, and only then by
its name. Both sides come in order of id, so files that agree pass without being kept. The others go
into a temporary database, which SQLite moves to disk as it grows.
"""

import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

from lookalike.sources.folders import ListedFile

REMOVED, STRAY, FOREIGN = "removed", "stray", "foreign"
"""The flags of a held file: a user has removed it; it turned up in a folder that was away; it came
from another source, so that no other file can be it."""

_PAGE = 500
# A `found` file's `own` row is the one held under its id, and `was` is the one that it is paired
# with. A `held` row is `taken` by at most one file.
_TABLES = """
CREATE TABLE held (
    source, id, name, stamp, flag, size, sha256, inode, added, taken DEFAULT 0,
    PRIMARY KEY (source, id)
);
CREATE TABLE found (
    source, id, name, path, size, stamp, inode, sha256, own, was, PRIMARY KEY (source, id)
);
CREATE INDEX by_own ON found (own);
CREATE INDEX by_was ON found (was);
CREATE INDEX by_size ON held (size);
CREATE INDEX by_inode ON held (inode, taken);
CREATE INDEX by_name ON held (sha256, source, taken, name);
CREATE INDEX by_age ON held (sha256, source, taken, added DESC);
"""


class HeldFile(NamedTuple):
    size: int
    sha256: str
    inode: str = ""
    added: float = 0
    """When it was indexed or removed. Of equal pictures, the latest has the latest fields."""


class Difference(NamedTuple):
    kind: Literal["new", "changed", "moved", "unchanged", "removed", "deleted", "kept"]
    """A file is listed as `unchanged` only if its stamp or its flag is out of date."""
    source: str
    file: ListedFile
    """Of one that is `deleted` or `kept`, only the id and the stamp that is held."""
    sha256: str | None = None
    """Where it is known already."""
    was: str | None = None
    """The id that it `moved` from."""
    was_sha256: str | None = None
    """What that id holds, which differs if the file has been edited too."""
    sure: bool = True
    """False if that id's folder is away, so that this may be a copy of an unmounted file."""
    flag: str = ""
    """The one that it has if it is gone, and otherwise the one that it is to have."""
    is_noted: bool = False
    """A `removed` file is held just as it is."""


class Readers(NamedTuple):
    """What a comparison asks for when it needs it."""

    describe: Callable[[Sequence[str]], Iterable[HeldFile | None]]
    """Gives what the collection holds under some ids."""
    digests: Callable[[Iterator[tuple[str, ListedFile]]], Iterable[tuple[str, str, str]]]
    """Reads files, each given with its source. Gives source, id and SHA-256 of those it could."""
    existed: Callable[[str, ListedFile, str], bool] = lambda source, file, stamp: False
    """Whether a file was there already when a stamp was taken. A disk reuses its inodes."""


class FolderComparison:
    """Give it each source's two sides with `add`, and then ask for the `differences`."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.row_factory = sqlite3.Row
        self._db.executescript(_TABLES)
        self.unchanged = 0
        self.away: set[tuple[str, str]] = set()
        """The sources and id prefixes of the folders whose pictures are `kept`."""
        self._gaps: set[tuple[str, str]] = set()
        self._occupied: set[tuple[str, str]] = set()
        """The folders that hold any file."""
        self._present: set[tuple[str, str]] = set()
        """Those that hold a known one."""

    def close(self) -> None:
        self._db.close()

    def add(
        self,
        source: str,
        files: Iterable[ListedFile],
        held: Iterable[Sequence[str]],
        gaps: Collection[str],
        wanted: Callable[[ListedFile], bool] = lambda file: True,
    ) -> None:
        """`held` gives ids, stamps and flags. `gaps` are the walk's; `wanted` sees what differs.

        Ids out of order cost time, and change no result.
        """
        rest, same, present = iter(held), 0, set()
        old = next(rest, None)
        for file in files:
            while old and old[0] < file.id:
                self._hold(source, old)
                old = next(rest, None)
            if old and old[0] == file.id and old[1] == file.stamp != "" and not old[2]:
                old, same = next(rest, None), same + 1
                present.add(file.id[: file.id.rfind("/") + 1])
                continue
            self._occupied.update(_folders(source, file.id))
            if wanted(file):
                self._find(source, file)
        while old:
            self._hold(source, old)
            old = next(rest, None)
        self.unchanged += same
        self._present.update(*(_folders(source, folder) for folder in present))
        self._gaps.update((source, gap) for gap in gaps)

    def differences(self, readers: Readers, *, verify: bool) -> Iterator[Difference]:
        """With `verify`, a file whose stamp alone has changed is read, to see if its bytes have."""
        for rows in self._pages("held"):
            described = zip(rows, readers.describe([row["id"] for row in rows]), strict=True)
            self._db.executemany(
                "UPDATE held SET (size, sha256, inode, added) = (?, ?, ?, ?) WHERE rowid = ?",
                [(*file, row["rowid"]) for row, file in described if file],
            )
        self._db.execute(
            "UPDATE found SET own = (SELECT rowid FROM held WHERE (source, id) = "
            "(found.source, found.id))"
        )
        self._learn_contents(readers, verify=verify)
        self._pair_all(readers)
        self._find_away()
        yield from filter(None, map(self._gone, self._rows("held")))
        for row in self._rows("found"):
            if difference := self._there(row):
                yield difference
            self.unchanged += difference is None or difference.kind == "unchanged"

    def _learn_contents(self, readers: Readers, *, verify: bool) -> None:
        """Read only the files that can be another picture than their name says, by their sizes."""
        # In a folder that was renamed, a file has even its stamp.
        moved = "(source, inode, name) = (found.source, found.inode, found.name) AND inode != ''"
        for known in ("rowid = own", moved):
            self._db.execute(
                f"""UPDATE found SET sha256 = (
                    SELECT sha256 FROM held WHERE {known} AND stamp = found.stamp
                ) WHERE sha256 IS NULL AND stamp != ''"""
            )
        same_size = "SELECT 1 FROM held WHERE rowid = own AND size = found.size"
        self._db.execute(
            f"""CREATE TABLE sizes AS
            SELECT size FROM found WHERE NOT EXISTS ({same_size})
            UNION SELECT size FROM held WHERE flag = '{REMOVED}' OR {int(verify)}
                OR NOT EXISTS (SELECT 1 FROM found WHERE own = held.rowid AND size = held.size)"""
        )
        self._db.execute("CREATE INDEX by_itself ON sizes (size)")
        suspects = self._rows(
            "found",
            "sha256 IS NULL AND EXISTS (SELECT 1 FROM sizes WHERE size = found.size)"
            " AND EXISTS (SELECT 1 FROM held WHERE size = found.size)",
        )
        for source, file_id, sha256 in readers.digests((r["source"], _file(r)) for r in suspects):
            update = "UPDATE found SET sha256 = ? WHERE source = ? AND id = ?"
            self._db.execute(update, (sha256, source, file_id))

    def _pair_all(self, readers: Readers) -> None:
        # A file that was put in the bin and renamed is no longer kept out once it is restored.
        self._db.execute(
            f"""UPDATE held SET taken = 1 WHERE flag = '{REMOVED}' AND inode != '' AND EXISTS (
                SELECT 1 FROM held AS back INDEXED BY by_inode WHERE back.inode = held.inode
                AND back.sha256 = held.sha256 AND back.added > held.added
                AND back.flag != '{REMOVED}'
            )"""
        )
        # One that did not have to be read is taken to be what it was.
        self._pair("rowid = :own AND size = :size AND sha256 = coalesce(:sha256, sha256)")
        # Among files with equal bytes, their inodes and then their names tell which went where.
        equal = f"sha256 = :sha256 AND source = :source AND flag != '{FOREIGN}'"
        # With its inode, it is the very file, even if it is in another folder now.
        self._pair("sha256 = :sha256 AND inode = :inode AND inode != ''", "by_inode")
        self._pair(f"{equal} AND name = :name", "by_name")
        self._pair(equal, "by_age")
        self._pair(
            "inode = :inode AND inode != '' AND source = :source",
            "by_inode",
            lambda new, old: (
                new["own"] == old["rowid"]
                or readers.existed(new["source"], _file(new), old["stamp"])
            ),
        )
        self._pair("rowid = :own")

    def _pair(
        self,
        condition: str,
        index: str = "",
        confirms: Callable[[sqlite3.Row, sqlite3.Row], bool] = lambda new, old: True,
    ) -> None:
        table = f"held INDEXED BY {index}" if index else "held"
        query = f"SELECT rowid, * FROM {table} WHERE taken = 0 AND {condition} LIMIT 1"
        is_any_left = self._db.execute("SELECT 1 FROM held WHERE NOT taken").fetchone()
        for new in self._rows("found", "was IS NULL") if is_any_left else ():
            if (old := self._db.execute(query, dict(new)).fetchone()) and confirms(new, old):
                self._db.execute("UPDATE held SET taken = 1 WHERE rowid = ?", [old["rowid"]])
                update = "UPDATE found SET was = ? WHERE rowid = ?"
                self._db.execute(update, (old["rowid"], new["rowid"]))

    def _find_away(self) -> None:
        """A folder in which no known file is found is away, whatever else lies there."""
        known = f"SELECT 1 FROM held WHERE rowid IN (own, was) AND flag != '{STRAY}'"
        for row in self._rows("found", f"EXISTS ({known})"):
            self._present.update(_folders(row["source"], row["id"]))
        for row in self._rows("held", f"NOT taken AND flag NOT IN ('{REMOVED}', '{STRAY}')"):
            if not self._has_file(row):
                self.away.update(self._unseen_folders(row))

    def _unseen_folders(self, held: sqlite3.Row) -> list[tuple[str, str]]:
        """Those above a file that are away or could not be looked at, or else the file itself."""
        folders = _folders(held["source"], f"{held['id']}/")
        above = () if held["flag"] == STRAY else folders[:-1]
        away = (each for each in above if each in self._occupied and each not in self._present)
        return [*away, *self._gaps.intersection(folders)]

    def _has_file(self, held: sqlite3.Row) -> sqlite3.Row | None:
        """The file that has its id now."""
        query = "SELECT was FROM found WHERE own = ?"
        found: sqlite3.Row | None = self._db.execute(query, [held["rowid"]]).fetchone()
        return found

    def _is_renamed(self, held: sqlite3.Row) -> bool:
        """Whether the file that it is paired with is the very same, and not perhaps a copy."""
        query = "SELECT 1 FROM found WHERE was = ? AND inode = ? AND inode != ''"
        return bool(self._db.execute(query, (held["rowid"], held["inode"])).fetchone())

    def _gone(self, held: sqlite3.Row) -> Difference | None:
        """A picture that has moved or been overwritten goes when its successor is indexed."""
        file, flag = ListedFile(held["id"], "", stamp=held["stamp"]), held["flag"]
        kind: Literal["kept", "deleted"] = "deleted"
        if successor := self._has_file(held):
            # It is gone only if it has not moved, and the file with its name is another picture.
            stays = successor["was"] == held["rowid"]
            if stays or (flag != REMOVED and (held["taken"] or successor["was"] is None)):
                return None
        elif self._unseen_folders(held) and not self._is_renamed(held):
            kind = "kept"
        elif held["taken"] and flag != REMOVED:
            return None
        return Difference(kind, held["source"], file, held["sha256"], flag=flag)

    def _there(self, row: sqlite3.Row) -> Difference | None:
        source, file, sha256 = row["source"], _file(row), row["sha256"]
        old = self._db.execute("SELECT rowid, * FROM held WHERE rowid = ?", [row["was"]]).fetchone()
        stays = old is not None and row["was"] == row["own"]
        is_same = old is not None and sha256 == old["sha256"]
        is_current = stays and is_same and file.stamp == old["stamp"]
        if (old and old["flag"] == REMOVED) or (not is_same and self._is_removed(row)):
            return Difference("removed", source, file, sha256, flag=REMOVED, is_noted=is_current)
        flag = "" if self.away.isdisjoint(_folders(source, file.id)) else STRAY
        if old is None:
            return Difference("new", source, file, sha256, flag=flag)
        if not stays:
            sure = bool(
                self._has_file(old) or self._is_renamed(old) or not self._unseen_folders(old)
            )
            return Difference("moved", source, file, sha256, old["id"], old["sha256"], sure, flag)
        if is_current and flag == (old["flag"] if old["flag"] == STRAY else ""):
            return None
        return Difference("unchanged" if is_same else "changed", source, file, sha256, flag=flag)

    def _is_removed(self, row: sqlite3.Row) -> bool:
        """Whether it is a copy of a file that a user has removed."""
        query = f"SELECT 1 FROM held WHERE sha256 = ? AND source = ? AND flag = '{REMOVED}'"
        return bool(self._db.execute(query, (row["sha256"], row["source"])).fetchone())

    def _find(self, source: str, file: ListedFile) -> None:
        found = os.fsencode(file.path), file.size, file.stamp, str(file.inode)
        self._db.execute(
            "INSERT OR REPLACE INTO found (source, id, name, path, size, stamp, inode) "
            "VALUES (?, ?, ?, ?, ?, ?, ?)",
            (source, file.id, _name(file.id), *found),
        )

    def _hold(self, source: str, old: Sequence[str]) -> None:
        self._db.execute(
            "INSERT OR REPLACE INTO held (source, name, id, stamp, flag) VALUES (?, ?, ?, ?, ?)",
            (source, _name(old[0]), *old),
        )

    def _rows(self, table: str, condition: str = "1") -> Iterator[sqlite3.Row]:
        return (row for rows in self._pages(table, condition) for row in rows)

    def _pages(self, table: str, condition: str = "1") -> Iterator[list[sqlite3.Row]]:
        """The table may change between them."""
        query = f"SELECT rowid, * FROM {table} NOT INDEXED WHERE rowid > ? AND ({condition})"
        after = 0
        while rows := self._db.execute(f"{query} ORDER BY rowid LIMIT {_PAGE}", [after]).fetchall():
            yield rows
            after = rows[-1]["rowid"]


def _file(row: sqlite3.Row) -> ListedFile:
    return ListedFile(row["id"], os.fsdecode(row["path"]), row["size"], row["stamp"], row["inode"])


def _name(file_id: str) -> str:
    return file_id.rpartition("/")[2]


def _folders(source: str, path: str) -> list[tuple[str, str]]:
    """The prefixes of all folders above a path, each with the source."""
    ends = [at + 1 for at, character in enumerate(path) if character == "/"]
    return [(source, path[:end]) for end in (0, *ends)]
