"""The client's methods for adding, reading and removing pictures."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import takewhile

from lookalike.api.errors import LookalikeError
from lookalike.api.ids import normal_id
from lookalike.client.collections import CollectionMethods
from lookalike.client.connection import body, given, route, warn_of
from lookalike.client.export_folder import exported_manifest
from lookalike.client.files import Addable, Walk, check_paths
from lookalike.client.inputs import FilePath, as_upload, plain
from lookalike.client.jobs import OnProgress
from lookalike.client.known_folders import KnownFolders
from lookalike.client.parts import image_route
from lookalike.client.survey import Held, UploadPlan, survey
from lookalike.client.sync import SyncMethods
from lookalike.client.uploading import Sender, make_items
from lookalike.schemas import (
    MAX_PREVIEW_ROWS,
    DeletionPreview,
    DeletionRequest,
    Filter,
    Image,
    ImagePage,
    ImagePatch,
    ImportRequest,
    Job,
    ManifestPreview,
    Metadata,
    Page,
    PreviewRequest,
    SourceFolder,
)
from lookalike.sources.in_place import is_within


class PictureMethods(CollectionMethods, SyncMethods):
    def add(
        self,
        collection: str,
        pictures: FilePath | Iterable[Addable] = (),
        *,
        manifest: FilePath | Mapping[str, Metadata] | ManifestPreview | None = None,
        id_column: str = "id",
        locale: str | None = None,
        text_columns: Sequence[str] = (),
        labels_from_folders: bool = False,
        replace: bool = False,
        plan: UploadPlan | None = None,
        wait: bool = True,
        on_progress: OnProgress | None = None,
    ) -> Job:
        """Index pictures as one job, sending only those that are new or changed.

        `pictures` is a path, or any number of paths and `(id, picture)` pairs; a generator is read
        as the upload goes. `manifest` is a file, a preview of one that was kept, or the label and
        metadata by exact id. `locale`, such as `de`, settles a spreadsheet's `1.200` or
        `03/04/2019`, and its `text_columns` are kept as typed. With `wait`, a job in which any file
        failed raises JobError.

        A file that has moved within the given folders keeps its label and metadata. Its old id
        stays too, unless another file has taken it, or a `plan` was made with `prune`.
        """
        if isinstance(pictures, str | os.PathLike) or not isinstance(pictures, Iterable):
            pictures = [pictures]
        if isinstance(pictures, Sequence):
            check_paths(pictures)
            manifest, id_column = exported_manifest(pictures, manifest) or (manifest, id_column)
        if isinstance(manifest, str | os.PathLike):
            pictures = list(pictures)
        if plan is None:
            at_hand = pictures if isinstance(pictures, Sequence) else ()
            paths = [each for each in at_hand if not isinstance(each, tuple)]
            plan = self.plan_upload(collection, paths, replace=replace)
        known = plan.files.walk.known
        if isinstance(manifest, str | os.PathLike):
            manifest = self.preview_manifest(
                collection,
                manifest,
                survey(list(pictures), known).present,
                id_column=id_column,
                locale=locale,
                text_columns=text_columns,
                keep=True,
                limit=0,
            )
        rows, kept = {}, None
        if isinstance(manifest, Mapping):
            rows = {normal_id(name): plain(fields) for name, fields in manifest.items()}
        elif manifest and not (kept := manifest.plan):
            raise LookalikeError("invalid_request", "Make the preview with keep=True to add it.")
        options = id_column, replace, labels_from_folders, plan
        sender = Sender(self._connection, collection, *options, on_progress)
        job = sender.run(make_items(Walk(pictures, known=known), rows), kept)
        return self.wait(job, on_progress=on_progress) if wait else job

    def preview_manifest(
        self,
        collection: str,
        manifest: FilePath,
        files: Iterable[str] = (),
        *,
        id_column: str = "id",
        locale: str | None = None,
        text_columns: Sequence[str] = (),
        keep: bool = False,
        limit: int = MAX_PREVIEW_ROWS,
    ) -> ManifestPreview:
        """How a manifest is read, and which of the ids in `files` or stored picture each row joins.

        It lists up to `limit` rows of each kind. With `keep`, `add` takes it for an hour.
        """
        options = given(id_column=id_column, locale=locale, text_columns=text_columns)
        form = body(PreviewRequest, keep=keep, limit=limit, **options)
        path = route("collections", collection, "manifests", "preview")
        with as_upload(manifest) as upload:
            parts = {"manifest": upload, "files": ("files.json", json.dumps(list(files)).encode())}
            return self._connection.call(ManifestPreview, "POST", path, data=form, files=parts)

    def plan_upload(
        self,
        collection: str,
        paths: Sequence[FilePath],
        *,
        replace: bool = False,
        prune: bool = False,
        verify: bool = False,
    ) -> UploadPlan:
        """How files differ from what the collection holds. With `prune`, an `add` with this plan
        also moves to the bin the pictures whose files have gone.

        Only with `verify` are the files read that have a stored picture, and so told apart into
        changed and unchanged.
        """
        if paths and not replace:
            self._refuse_in_place(collection, paths)
        stored = partial(self._stored, collection)
        names = self._top_folders(collection) if paths else set()
        files = survey(paths, KnownFolders(names, stored, replace=replace))
        held = {
            image.id: Held.of(image, is_own=image.source in sources)
            for prefix, sources in files.walk.covered.items()
            for image in stored(prefix)
            if image.source in sources or image.id in files.sizes
        }
        loose = (name for name in files.sizes if not name.startswith(tuple(files.walk.covered)))
        for name in loose if verify else ():
            with _ignoring("collection_not_found", "image_not_found"):
                held[name] = Held.of(self.image(collection, name), is_own=False)
        return files.plan(held, prune=prune, verify=verify)

    def import_bucket(
        self,
        collection: str,
        bucket: str,
        prefix: str = "",
        *,
        manifest: str | None = None,
        id_column: str = "id",
        locale: str | None = None,
        text_columns: Sequence[str] = (),
        replace: bool = False,
        wait: bool = True,
    ) -> Job:
        """Index what the service's object store holds under a prefix. `manifest` is a key there."""
        options = {"manifest": manifest, "id_column": id_column, "replace": replace}
        reading = given(locale=locale, text_columns=text_columns)
        request = body(ImportRequest, bucket=bucket, prefix=prefix, **options, **reading)
        path = route("collections", collection, "imports")
        return self._start_job("POST", path, wait, json=request)

    def images(
        self,
        collection: str,
        *,
        filter: Filter | None = None,
        source: str | None = None,
        sort: str | None = None,
        signed: bool = False,
    ) -> Iterator[Image]:
        """In order of id, or of the field `sort`: `-file.taken` lists the latest first.

        A likely mistake in the filter gives a Python warning. `signed` is as for `image`.
        """
        path = route("collections", collection, "images")
        text = json.dumps(plain(filter)) if filter else None
        query = given(filter=text, source=source, sort=sort, signed=signed or None)
        first = self._connection.call(ImagePage, "GET", path, params=query)
        warn_of(first.warnings)
        yield from first.items
        if first.next_cursor:
            yield from self._connection.pages(Page[Image], path, cursor=first.next_cursor, **query)

    def image(self, collection: str, id: str, *, signed: bool = False) -> Image:
        """If `signed`, its thumbnail, preview and video have addresses that need no key."""
        path, query = image_route(collection, "images", id), given(signed=signed or None)
        return self._connection.call(Image, "GET", path, params=query)

    def update(self, collection: str, id: str, **fields: object) -> Image:
        """Set `label`, and merge `metadata` in. None removes the label, or a field of metadata."""
        patch, path = body(ImagePatch, **fields), image_route(collection, "images", id)
        return self._connection.call(Image, "PATCH", path, json=patch)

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
        """Erase pictures for good, in the bin too. Unknown ids are counted as skipped."""
        path, request = route("collections", collection, "deletions"), selection(ids, filter)
        return self._start_job("POST", path, wait, json=request)

    def preview_removal(
        self,
        collection: str,
        ids: str | Iterable[str] | None = None,
        *,
        filter: Filter | None = None,
    ) -> DeletionPreview:
        """A dry run of `remove`."""
        path = route("collections", collection, "deletions", "preview")
        return self._connection.call(DeletionPreview, "POST", path, json=selection(ids, filter))

    def folders_in_place(self, collection: str) -> list[SourceFolder]:
        """Like `folders`, but a collection that does not exist yet has none."""
        with _ignoring("collection_not_found"):
            return self.folders(collection).folders
        return []

    def _refuse_in_place(self, collection: str, paths: Sequence[FilePath]) -> None:
        """A user who forgets --in-place must not upload a second copy of a whole archive."""
        for folder in self.folders_in_place(collection):
            for path in map(os.path.realpath, paths):
                if is_within(path, folder.location) or is_within(folder.location, path):
                    raise LookalikeError(
                        "id_taken",
                        f"{collection} indexes {folder.location} in place, and `lookalike sync` "
                        "follows it. To upload its files instead, give --replace.",
                    )

    def _stored(self, collection: str, prefix: str = "") -> Iterator[Image]:
        """A listing is in order of id, and its cursor is the id to go on after."""
        path = route("collections", collection, "images")
        with _ignoring("collection_not_found"):
            images = self._connection.pages(Page[Image], path, cursor=prefix or None)
            yield from takewhile(lambda image: image.id.startswith(prefix), images)

    def _top_folders(self, collection: str) -> set[str]:
        with _ignoring("collection_not_found"):
            return {each.name.removesuffix("/") for each in self.subfolders(collection)}
        return set()


@contextmanager
def _ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except LookalikeError as error:
        if error.code not in codes:
            raise


def listed(ids: str | Iterable[str]) -> list[str]:
    return [ids] if isinstance(ids, str) else list(ids)


def selection(ids: str | Iterable[str] | None, filter: Filter | None) -> object:
    return body(DeletionRequest, **given(ids=None if ids is None else listed(ids), filter=filter))
