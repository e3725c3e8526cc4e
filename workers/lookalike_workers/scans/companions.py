"""Files that belong together by their names: a picture, and its clip, raw file or sidecar."""

import re
from collections.abc import Iterator, Mapping
from posixpath import splitext

from lookalike.api.ids import skip_reason
from lookalike.storage.files.catalog import Catalog
from lookalike.storage.files.mounts import mount
from lookalike_workers.files.stored import unless_unreadable
from lookalike_workers.scans.steps import Step

_CLIP_OR_RAW = re.compile(
    r"\.(mov|mp4|m4v|3gp|avi|dng|cr[23w]|nef|nrw|arw|sr[2fw]|ra[fw]|orf|rw[2l]|pef|3fr|iiq|x3f)$",
    re.IGNORECASE,
)


def shared_stems(step: Step, ids: Mapping[int, str]) -> dict[int, str]:
    """By entry, the stem that binds a file to its companions. One with none is left out.

    `a.mov` and `a.xmp` have the stem `a`, and `a.jpg.xmp` has `a.jpg`.
    """
    files = {stem: set[str]() for each in ids.values() for stem in (each, _stem(each))}
    gaps = set[str]()
    for name in _names(step, gaps) if ids else ():
        step.check()
        files.get(_stem(name), set()).add(name)
    unlisted, found = tuple(gaps), {}
    for entry, name in ids.items():
        for stem in (_stem(name), name):
            if files[stem] - {name} and any(map(_is_companion, files[stem])):
                found[entry] = stem
        if name.startswith(unlisted):
            found[entry] = name
    return found


def _names(step: Step, gaps: set[str]) -> Iterator[str]:
    """Of the collection and of its folders. `gaps` gets the prefixes that could not be listed."""
    collection = step.scan.collection
    for image_id, upload in Catalog(collection).walk():
        yield image_id
        if upload.sidecars:  # Of an upload's, only what they said is kept.
            yield f"{image_id}.xmp"
    folders = collection.state().record.folders
    for folder in folders:
        missed = {folder.prefix}
        with unless_unreadable():
            (source := mount(collection.store.settings, folder)).check()
            files, missed = source.files([each.location for each in folders])
            yield from (file.id for file in files)
        gaps |= missed


def _stem(name: str) -> str:
    return splitext(name)[0].removesuffix(".supplemental-metadata")


def _is_companion(name: str) -> bool:
    return bool(skip_reason(name) or _CLIP_OR_RAW.search(name))
