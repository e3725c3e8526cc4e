"""Reading the object store of a running stack."""

from contextlib import suppress

from lookalike.storage.servers.blobs import MissingBlobError


def stored_objects(store, prefix):
    """The contents by path. One that a worker removes between listing and reading is left out."""
    found = {}
    for blob in store.blobs.walk(prefix):
        with suppress(MissingBlobError):
            found[blob.path] = store.blobs.get(blob.path)
    return found
