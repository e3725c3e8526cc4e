"""The client's verbs for adding, reading and removing pictures."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.client.connection import body, given, route
from lookalike.client.export_folder import exported_manifest
from lookalike.client.files import Addable, Walk, check_paths
from lookalike.client.inputs import FilePath, plain
from lookalike.client.jobs import JobVerbs, OnProgress
from lookalike.client.joining import Join, Rows, join, read_rows
from lookalike.client.moves import Departures
from lookalike.client.parts import image_route
from lookalike.client.survey import Survey, survey
from lookalike.client.uploading import Sender, make_items
from lookalike.schemas import (
    DeletionRequest,
    Filter,
    Image,
    ImagePatch,
    ImportRequest,
    Job,
    Page,
)


class PictureVerbs(JobVerbs):
    def add(
        self,
        collection: str,
        pictures: FilePath | Iterable[Addable] = (),
        *,
        manifest: FilePath | Rows | Join | None = None,
        id_column: str = "id",
        labels_from_folders: bool = False,
        replace: bool = False,
        departures: Departures | None = None,
        wait: bool = True,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Index pictures as one job, sending only those that are new or changed.

        `pictures` is a path, or any number of paths and `(id, picture)` pairs; a generator is read
        as the upload goes. `manifest` is a file, or the label and metadata by exact id. With
        `wait`, a job in which any file failed raises JobError.

        A file that has moved within the given folders keeps its label and metadata. Its old id
        stays too, unless `departures` were found with `prune`.
        """
        if isinstance(pictures, str | os.PathLike) or not isinstance(pictures, Iterable):
            pictures = [pictures]
        if isinstance(pictures, Sequence):
            check_paths(pictures)
            manifest, id_column = exported_manifest(pictures, manifest) or (manifest, id_column)
        if isinstance(manifest, str | os.PathLike):
            pictures = list(pictures)
            manifest = self.join(collection, read_rows(manifest, id_column), survey(pictures))
        elif isinstance(manifest, Mapping):
            rows = {normal_id(name): plain(fields) for name, fields in manifest.items()}
            manifest = Join(rows, unmatched=rows)
        paths = pictures if isinstance(pictures, Sequence) else ()
        folders = [path for path in paths if not isinstance(path, tuple)]
        gone = cache(lambda: departures or self.departures(collection, survey(folders)))
        sender = Sender(
            self._connection, collection, id_column, replace, labels_from_folders, gone, on_progress
        )
        job = sender.run(make_items(Walk(pictures), manifest or Join()))
        return self.wait(job, on_progress=on_progress) if wait else job

    def join(self, collection: str, rows: Rows, files: Survey) -> Join:
        """Which file, or else which stored picture, each row of a manifest would go to."""
        return join(rows, files.ids, (image.id for image in self._stored(collection)))

    def departures(self, collection: str, files: Survey, *, prune: bool = False) -> Departures:
        """The pictures whose files have left the surveyed folders. A `prune` erases old ids."""
        stored = {
            (scope.source, image.id): image.sha256
            for scope in set(files.covered)
            for image in self._stored(collection, scope.prefix)
            if image.source == scope.source
        }
        gone, unknown = files.gone(lambda source: (i for held, i in stored if held == source))
        sha256s = {image_id: sha256 for (_, image_id), sha256 in stored.items()}
        return Departures(gone, unknown, sha256s, files.ids - sha256s.keys(), prune=prune)

    def import_bucket(
        self,
        collection: str,
        bucket: str,
        prefix: str = "",
        *,
        manifest: str | None = None,
        id_column: str = "id",
        replace: bool = False,
        wait: bool = True,
    ) -> Job:
        """Index what the service's object store holds under a prefix. `manifest` is a key there."""
        options = {"manifest": manifest, "id_column": id_column, "replace": replace}
        request = body(ImportRequest, bucket=bucket, prefix=prefix, **options)
        path = route("collections", collection, "imports")
        return self._finish(self._connection.call(Job, "POST", path, json=request), wait)

    def images(
        self, collection: str, *, filter: Filter | None = None, source: str | None = None
    ) -> Iterator[Image]:
        """In order of id."""
        path = route("collections", collection, "images")
        text = json.dumps(plain(filter)) if filter else None
        return self._connection.pages(Page[Image], path, filter=text, source=source)

    def image(self, collection: str, id: str) -> Image:
        return self._connection.call(Image, "GET", image_route(collection, "images", id))

    def update(self, collection: str, id: str, **fields: object) -> Image:
        """Set `label`, and merge `metadata` in. None removes the label, or a field of metadata."""
        patch = body(ImagePatch, **fields)
        return self._connection.call(
            Image, "PATCH", image_route(collection, "images", id), json=patch
        )

    def original(self, collection: str, id: str) -> bytes:
        return self._connection.send("GET", image_route(collection, "originals", id)).content

    def remove(
        self,
        collection: str,
        ids: str | Iterable[str] | None = None,
        *,
        filter: Filter | None = None,
        wait: bool = True,
    ) -> Job:
        """Erase pictures. Ids that the collection does not hold are counted as skipped."""
        if ids is not None:
            ids = [ids] if isinstance(ids, str) else list(ids)
        request = body(DeletionRequest, **given(ids=ids, filter=filter))
        path = route("collections", collection, "deletions")
        return self._finish(self._connection.call(Job, "POST", path, json=request), wait)

    def _stored(self, collection: str, prefix: str = "") -> Iterator[Image]:
        """A listing is in order of id, and its cursor is the id to go on after."""
        path = route("collections", collection, "images")
        try:
            images = self._connection.pages(Page[Image], path, cursor=prefix or None)
            yield from takewhile(lambda image: image.id.startswith(prefix), images)
        except LookalikeError as error:
            if error.code != "collection_not_found":
                raise
