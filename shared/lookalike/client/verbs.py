"""The client, with its verbs for searches, collections, keys and recovery."""

import json
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, urlencode

import httpx

from lookalike.client.connection import Connection, Model, body, given, route
from lookalike.client.files import FilePath
from lookalike.client.local import find_service
from lookalike.client.pictures import PictureVerbs
from lookalike.errors import LookalikeError
from lookalike.names import GroupKind, Mode, Role
from lookalike.schemas import (
    Box,
    Collection,
    CollectionSettings,
    DuplicateGroup,
    DuplicatePage,
    Filter,
    Group,
    Image,
    Job,
    Key,
    KeyRequest,
    Link,
    NewKey,
    Page,
    Readiness,
    SearchAnswer,
    SearchRequest,
    SegmentAnswer,
    SegmentRequest,
)
from lookalike.settings import Settings


class Client(PictureVerbs):
    """Talks to the service at `url`: by default LOOKALIKE_URL, or else the local stack.

    A temporary error is retried for `patience` seconds, and much longer once an `add` or a `wait`
    is under way. Every failure of the service raises LookalikeError. Threads may share a client.
    """

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, patience: float = 5
    ) -> None:
        self.url, key = find_service(url, api_key, Settings())
        self._connection = Connection(self.url, key, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    # Searching

    def search(
        self,
        collection: str,
        image: FilePath | bytes | None = None,
        *,
        id: str | None = None,
        mode: Mode = "auto",
        limit: int = 20,
        box: Box | None = None,
        object: int | None = None,
        groups: GroupKind | None = None,
        filter: Filter | None = None,
        timeout_ms: int | None = None,
        like: Sequence[str] = (),
        unlike: Sequence[str] = (),
    ) -> SearchAnswer:
        """Search with a file or its bytes, or with the stored picture `id`."""
        fields = given(id=id, mode=mode, limit=limit, box=box, object=object, groups=groups)
        fields |= given(filter=filter, timeout_ms=timeout_ms, like=like, unlike=unlike)
        path = route("collections", collection, "search")
        return self._query(SearchAnswer, path, image, body(SearchRequest, **fields))

    def segment(
        self,
        collection: str,
        image: FilePath | bytes | None = None,
        *,
        id: str | None = None,
        preview: bool = False,
    ) -> SegmentAnswer:
        """The objects of a picture, numbered as `search(object=...)` takes them."""
        path = route("collections", collection, "segment")
        fields = body(SegmentRequest, **given(id=id, preview=preview))
        return self._query(SegmentAnswer, path, image, fields)

    def _query(
        self, model: type[Model], path: str, image: FilePath | bytes | None, fields: dict[str, Any]
    ) -> Model:
        if (image is None) == ("id" not in fields):
            raise LookalikeError("invalid_request", "Give either a picture or a stored one's id.")
        if image is None:
            return self._connection.call(model, "POST", path, json=fields)
        form = _form_fields(fields)
        if isinstance(image, bytes):
            files = {"image": ("query", image)}
            return self._connection.call(model, "POST", path, data=form, files=files)
        with Path(image).open("rb") as file:
            name = Path(image).name.encode(errors="replace").decode()
            content = file if file.seekable() else file.read()
            return self._connection.call(
                model, "POST", path, data=form, files={"image": (name, content)}
            )

    # Collections

    def collections(self) -> Iterator[Collection]:
        return self._connection.pages(Page[Collection], route("collections"))

    def collection(self, name: str) -> Collection:
        return self._connection.call(Collection, "GET", route("collections", name))

    def configure(self, name: str, /, **settings: object) -> Collection:
        """Change some of a collection's settings, creating it if need be."""
        request = body(CollectionSettings, **settings)
        return self._connection.call(Collection, "PUT", route("collections", name), json=request)

    def delete_collection(self, name: str, *, wait: bool = True) -> Job:
        job = self._connection.call(Job, "DELETE", route("collections", name), repeatable=False)
        return self._finish(job, wait)

    def wait_until_idle(self, name: str, *, timeout: float = math.inf) -> Collection:
        """The collection, once nothing is queued or being learned. Raises if learning failed."""
        deadline, pause = time.monotonic() + timeout, 0.05
        path, patient = route("collections", name), timeout == math.inf
        while not (found := self._connection.call(Collection, "GET", path, patient=patient)).idle:
            if time.monotonic() >= deadline:
                raise LookalikeError("timeout", f"{name} is still busy after {timeout:g} s.")
            time.sleep(pause)
            pause = min(1.5 * pause, 0.5)
        if found.error:
            raise LookalikeError(found.error.code, found.error.message)
        return found

    def retrain(self, collection: str, *, wait: bool = True) -> Job:
        return self._start(route("collections", collection, "retrain"), wait)

    def labels(self, collection: str) -> Iterator[Group]:
        return self._connection.pages(Page[Group], route("collections", collection, "labels"))

    def groups(self, collection: str) -> Iterator[Group]:
        """The discovered groups."""
        return self._connection.pages(Page[Group], route("collections", collection, "groups"))

    def group_images(self, collection: str, group: str) -> Iterator[Image]:
        path = route("collections", collection, "groups", group, "images")
        return self._connection.pages(Page[Image], path)

    def scan_duplicates(self, collection: str, *, wait: bool = True) -> Job:
        return self._start(route("collections", collection, "duplicates"), wait)

    def duplicates(self, collection: str, *, scan: bool = True) -> Iterator[DuplicateGroup]:
        """The groups of duplicates: from a new scan, or else from the latest one."""
        path = route("collections", collection, "duplicates")
        if scan:
            self.scan_duplicates(collection)
        elif not self._connection.call(DuplicatePage, "GET", path, params={"limit": 1}).job:
            raise LookalikeError("not_scanned", f"{collection} has had no scan for duplicates.")
        return self._connection.pages(DuplicatePage, path)

    def _start(self, path: str, wait: bool) -> Job:
        return self._finish(self._connection.call(Job, "POST", path), wait)

    # Recovery

    def backup(self, collection: str, file: FilePath) -> None:
        """Save a collection as a tar. `file` appears only once all of it has arrived."""
        partial = Path(f"{file}.partial")
        path = route("collections", collection, "backup")
        try:
            with (
                closing(self._connection.send("GET", path, stream=True)) as response,
                partial.open("wb") as saved,
            ):
                saved.writelines(response.iter_bytes())
            partial.replace(file)
        except httpx.RequestError as error:
            raise self._connection.lost(error) from error
        finally:
            partial.unlink(missing_ok=True)

    def restore(self, collection: str, file: FilePath, *, wait: bool = True) -> Job:
        """Load a backup as `collection`, which must not exist."""
        with Path(file).open("rb") as archive:
            job = self._connection.call(
                Job,
                "POST",
                route("collections", collection, "restore"),
                content=archive,
                headers={"Content-Type": "application/x-tar"},
                repeatable=False,
            )
        return self._finish(job, wait)

    def rebuild(self, *, wait: bool = True) -> list[Job]:
        """Restore Redis from the object store, with one job for each collection."""
        jobs = self._connection.call(Page[Job], "POST", route("rebuild")).items
        return [self._finish(job, wait) for job in jobs]

    # Access

    def me(self) -> Key:
        """What this client's key may do."""
        return self._connection.call(Key, "GET", route("me"))

    def keys(self) -> Iterator[Key]:
        return self._connection.pages(Page[Key], route("keys"))

    def create_key(
        self, name: str = "", *, role: Role = "search", collection: str | None = None
    ) -> NewKey:
        request = body(KeyRequest, name=name, role=role, collection=collection)
        return self._connection.call(NewKey, "POST", route("keys"), json=request, repeatable=False)

    def revoke_key(self, id: str) -> None:
        self._connection.send("DELETE", route("keys", id), repeatable=False)

    def sign_in_link(self, image: bytes | None = None, /, **view: Any) -> str:
        """A link that signs a browser in, once. `view` is what the page shows, with `image`."""
        files = None if image is None else {"image": ("query", image)}
        link = self._connection.call(Link, "POST", route("links"), files=files)
        state = _form_fields(view) | {"sign-in": link.code}
        return f"{self.url}/#{urlencode(state, doseq=True, quote_via=quote)}"

    def readiness(self) -> Readiness:
        return self._connection.parse(Readiness, self._connection.send_once("GET", "/readyz"))


def _form_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A search's fields as a form or a URL spells them."""
    form = dict(fields)
    if "box" in form:
        form["box"] = ",".join(map(str, form["box"]))
    if "filter" in form:
        form["filter"] = json.dumps(form["filter"])
    return form
