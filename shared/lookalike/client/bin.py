"""The client's methods for the bin."""

from collections.abc import Iterable, Iterator

from lookalike.client.connection import body, route
from lookalike.client.jobs import JobMethods
from lookalike.client.pictures import listed, selection
from lookalike.schemas import BinItem, BinPage, Filter, Job, RestoreRequest


class BinMethods(JobMethods):
    def bin(self, collection: str) -> Iterator[BinItem]:
        """The last to have left come first."""
        return self._connection.pages(BinPage, _path(collection))

    def bin_size(self, collection: str) -> tuple[int, int]:
        """How many pictures it holds, and how many bytes of uploads."""
        page = self._connection.call(BinPage, "GET", _path(collection), params={"limit": 1})
        return page.total, page.bytes

    def move_to_bin(
        self,
        collection: str,
        ids: str | Iterable[str] | None = None,
        *,
        filter: Filter | None = None,
        wait: bool = True,
    ) -> Job:
        return self._start_job("POST", _path(collection), wait, json=selection(ids, filter))

    def restore_from_bin(
        self,
        collection: str,
        ids: str | Iterable[str] = (),
        *,
        versions: Iterable[int] = (),
        wait: bool = True,
    ) -> Job:
        """Each id's latest version, or the `versions` that `bin` lists."""
        request = body(RestoreRequest, ids=listed(ids), versions=list(versions))
        path = _path(collection, "restore")
        return self._start_job("POST", path, wait, json=request, repeatable=False)

    def empty_bin(self, collection: str, *, through: int | None = None, wait: bool = True) -> Job:
        """With the first version that `bin` listed as `through`, what has come since stays."""
        path, params = _path(collection), {"through": through} if through else {}
        return self._start_job("DELETE", path, wait, params=params, repeatable=False)


def _path(collection: str, *parts: str) -> str:
    return route("collections", collection, "bin", *parts)
