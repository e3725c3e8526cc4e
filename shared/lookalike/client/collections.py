"""The client's methods for collections, and for the labels, groups and fields in them."""

import math
import time
from collections.abc import Callable, Iterator

from lookalike.api.errors import LookalikeError
from lookalike.client.connection import body, route
from lookalike.client.jobs import JobMethods
from lookalike.schemas import (
    Collection,
    CollectionSettings,
    FieldSummary,
    Group,
    Image,
    Job,
    Page,
)


class CollectionMethods(JobMethods):
    def collections(self) -> Iterator[Collection]:
        return self._connection.pages(Page[Collection], route("collections"))

    def collection(self, name: str) -> Collection:
        return self._connection.call(Collection, "GET", route("collections", name))

    def configure(self, name: str, /, **settings: object) -> Collection:
        """Change some of a collection's settings, creating it if need be."""
        request = body(CollectionSettings, **settings)
        return self._connection.call(Collection, "PUT", route("collections", name), json=request)

    def delete_collection(self, name: str, *, wait: bool = True) -> Job:
        return self._start_job("DELETE", route("collections", name), wait, repeatable=False)

    def wait_until_idle(
        self,
        name: str,
        *,
        timeout: float = math.inf,
        on_progress: Callable[[Collection], object] | None = None,
    ) -> Collection:
        """The collection, once nothing is queued or being learned. Raises if learning failed."""
        deadline, pause = time.monotonic() + timeout, 0.05
        path, patient = route("collections", name), timeout == math.inf
        while not (found := self._connection.call(Collection, "GET", path, patient=patient)).idle:
            if on_progress:
                on_progress(found)
            if time.monotonic() >= deadline:
                raise LookalikeError("timeout", f"{name} is still busy after {timeout:g} s.")
            time.sleep(pause)
            pause = min(1.5 * pause, 0.5)
        if found.error:
            raise LookalikeError(found.error.code, found.error.message)
        return found

    def retrain(self, collection: str, *, wait: bool = True) -> Job:
        return self._start_job("POST", route("collections", collection, "retrain"), wait)

    def labels(self, collection: str) -> Iterator[Group]:
        return self._connection.pages(Page[Group], route("collections", collection, "labels"))

    def groups(self, collection: str) -> Iterator[Group]:
        """The discovered groups."""
        return self._connection.pages(Page[Group], route("collections", collection, "groups"))

    def group_images(self, collection: str, group: str) -> Iterator[Image]:
        path = route("collections", collection, "groups", group, "images")
        return self._connection.pages(Page[Image], path)

    def fields(
        self,
        collection: str,
        name: str | None = None,
        *,
        values: int = 10,
        contains: str | None = None,
    ) -> Iterator[FieldSummary]:
        """All fields or one, each with its type and its commonest `values` that `contains` fits."""
        path = route("collections", collection, "fields")
        return self._connection.pages(
            Page[FieldSummary], path, name=name, values=values, contains=contains
        )

    def subfolders(self, collection: str, folder: str = "") -> Iterator[Group]:
        """The folders of ids directly within one, with how many pictures lie below each."""
        path = route("collections", collection, "subfolders")
        return self._connection.pages(Page[Group], path, prefix=folder)
