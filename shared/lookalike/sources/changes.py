"""The comparison of folders with what a collection holds of them: uploaded or in place alike.

Both sides come in order of id, so files that agree pass without being kept. Only those that differ
go into a temporary database, which SQLite moves to disk as it grows.
"""

import os
import sqlite3
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import NamedTuple

from lookalike.schemas import ChangeKind
from lookalike.sources.folders import ListedFile

_PAGE = 500
# `stamp` is null where there is no file, and `old_stamp` where nothing is held.
_TABLE = """
CREATE TABLE files (
    source, id, name, kind, was, sure DEFAULT 1,
    path, size, stamp, inode, sha256, old_size, old_stamp, old_inode, old_sha256,
    PRIMARY KEY (source, id)
)"""
_LEFT = "kind IN ('deleted', 'kept')"


class HeldFile(NamedTuple):
    size: int
    sha256: str
    inode: str = ""


class Difference(NamedTuple):
    kind: ChangeKind
    source: str
    file: ListedFile
    """Of one that is `deleted` or `kept`, only the id and the stamp that is held."""
    sha256: str | None = None
    """Where it is known already."""
    was: str | None = None
    """The id that it `moved` from."""
    sure: bool = True
    """False if that id's folder is empty, so that this may be a copy of an unmounted file."""


Describe = Callable[[Sequence[str]], Iterable[HeldFile | None]]
"""Gives what the collection holds under some ids."""
Digests = Callable[[Iterator[tuple[str, ListedFile]]], Iterable[tuple[str, str, str]]]
"""Reads files, each given with its source. Gives source, id and SHA-256 of those that it could."""


class FolderComparison:
    """Give it each source's two sides with `add`, and then ask for the `differences`."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.row_factory = sqlite3.Row
        self._db.execute(_TABLE)
        self.unchanged = 0

    def close(self) -> None:
        self._db.close()

    def add(
        self,
        source: str,
        files: Iterable[ListedFile],
        held: Iterable[Sequence[str]],
        gaps: Container[str],
        wanted: Callable[[ListedFile], bool] = lambda file: True,
    ) -> None:
        """`held` gives ids and stamps. `gaps` are the walk's, and `wanted` sees what differs.

        Ids out of order cost time, and change no result.
        """
        rest, same = iter(held), 0
        old = next(rest, None)
        for file in files:
            while old and old[0] < file.id:
                self._hold(source, old)
                old = next(rest, None)
            if old and old[0] == file.id and old[1] == file.stamp != "":
                old, same = next(rest, None), same + 1
            elif wanted(file):
                self._find(source, file)
        while old:
            self._hold(source, old)
            old = next(rest, None)
        self.unchanged += same + self._drop("stamp = old_stamp AND stamp != ''")
        self._db.create_function("is_unseen", 1, lambda file_id: _is_unseen(file_id, gaps))
        self._db.execute(
            """UPDATE files SET kind = CASE
                WHEN old_stamp IS NULL THEN 'new' WHEN stamp NOT NULL THEN 'changed'
                WHEN is_unseen(id) THEN 'kept' ELSE 'deleted' END WHERE kind IS NULL"""
        )

    def differences(
        self, describe: Describe, digests: Digests, *, verify: bool
    ) -> Iterator[Difference]:
        """With `verify`, a file whose stamp alone has changed is read, to see if its bytes have."""
        arrivals = "EXISTS (SELECT 1 FROM files WHERE kind = 'new')"
        moves = self._db.execute(f"SELECT {arrivals}").fetchone()[0]
        self._describe(f"({moves} AND {_LEFT}) OR ({int(verify)} AND kind = 'changed')", describe)
        for columns in ("old_size", "old_sha256, name", "old_inode, name"):
            self._db.execute(f"CREATE INDEX '{columns}' ON files ({columns}) WHERE {_LEFT}")
        # In a folder that was renamed, no file has to be read.
        self._db.execute(
            f"""UPDATE files AS new SET sha256 = (
                SELECT old_sha256 FROM files WHERE {_LEFT} AND old_inode = new.inode
                AND name = new.name AND old_stamp = new.stamp
            ) WHERE kind = 'new' AND inode != ''"""
        )
        suspects = self._rows(
            f"""(kind = 'changed' AND size = old_size) OR (kind = 'new' AND sha256 IS NULL
                AND EXISTS (SELECT 1 FROM files WHERE {_LEFT} AND old_size = this.size))"""
        )
        for source, file_id, sha256 in digests((row["source"], _file(row)) for row in suspects):
            update = "UPDATE files SET sha256 = ? WHERE source = ? AND id = ?"
            self._db.execute(update, (sha256, source, file_id))
        self.unchanged += self._drop("sha256 = old_sha256")
        # Among files with equal bytes, their names tell which went where, and then their order.
        self._pair("name = :name")
        self._pair("1")
        for row in self._rows("1"):
            kind, source, sure = row["kind"], row["source"], bool(row["sure"])
            yield Difference(kind, source, _file(row), row["sha256"], row["was"], sure)

    def _find(self, source: str, file: ListedFile) -> None:
        found = {"path": os.fsencode(file.path), "size": file.size, "inode": str(file.inode)}
        self._put(source, file.id, stamp=file.stamp, **found)

    def _hold(self, source: str, old: Sequence[str]) -> None:
        self._put(source, old[0], old_stamp=old[1])

    def _put(self, source: str, file_id: str, **columns: object) -> None:
        names, marks = ", ".join(columns), ", ".join("?" * len(columns))
        self._db.execute(
            f"INSERT INTO files (source, id, name, {names}) VALUES (?, ?, ?, {marks}) "
            f"ON CONFLICT (source, id) DO UPDATE SET ({names}) = ({marks})",
            (source, file_id, file_id.rpartition("/")[2], *columns.values(), *columns.values()),
        )

    def _describe(self, condition: str, describe: Describe) -> None:
        for rows in self._pages(condition):
            held = zip(rows, describe([row["id"] for row in rows]), strict=True)
            self._db.executemany(
                "UPDATE files SET (old_size, old_sha256, old_inode) = (?, ?, ?) WHERE rowid = ?",
                [(*file, row["rowid"]) for row, file in held if file],
            )

    def _pair(self, condition: str) -> None:
        for new in self._rows("kind = 'new' AND sha256 NOT NULL"):
            query = f"SELECT rowid, * FROM files WHERE {_LEFT} AND old_sha256 = :sha256"
            if old := self._db.execute(f"{query} AND {condition} LIMIT 1", dict(new)).fetchone():
                renamed = (old["old_inode"], old["old_stamp"]) == (new["inode"], new["stamp"])
                sure = old["kind"] == "deleted" or (renamed and new["inode"] != "")
                self._db.execute(
                    "UPDATE files SET kind = 'moved', was = ?, sure = ? WHERE rowid = ?",
                    (old["id"], sure, new["rowid"]),
                )
                spend = "DELETE FROM files" if sure else "UPDATE files SET old_sha256 = NULL"
                self._db.execute(f"{spend} WHERE rowid = ?", (old["rowid"],))

    def _drop(self, condition: str) -> int:
        return self._db.execute(f"DELETE FROM files WHERE {condition}").rowcount

    def _rows(self, condition: str) -> Iterator[sqlite3.Row]:
        return (row for rows in self._pages(condition) for row in rows)

    def _pages(self, condition: str) -> Iterator[list[sqlite3.Row]]:
        """The table may change between them."""
        query = f"SELECT rowid, * FROM files AS this WHERE rowid > ? AND ({condition})"
        after = 0
        while rows := self._db.execute(f"{query} ORDER BY rowid LIMIT {_PAGE}", [after]).fetchall():
            yield rows
            after = rows[-1]["rowid"]


def _file(row: sqlite3.Row) -> ListedFile:
    if row["stamp"] is None:
        return ListedFile(row["id"], "", stamp=row["old_stamp"])
    return ListedFile(row["id"], os.fsdecode(row["path"]), row["size"], row["stamp"], row["inode"])


def _is_unseen(file_id: str, gaps: Container[str]) -> bool:
    """Whether the file, or a folder above it, could not be looked at."""
    path = f"{file_id}/"
    return "" in gaps or any(path[: at + 1] in gaps for at, c in enumerate(path) if c == "/")
