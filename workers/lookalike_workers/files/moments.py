"""A video's timeline in the bucket: an object for each stretch, so that a turn writes little."""

from contextlib import suppress

from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.vision.moments import Timeline
from lookalike_workers.files.stored import StoredUpload

TIMELINE = "timeline"
_STRETCH_SECONDS = 120


def stretch_of(seconds: float) -> int:
    return int(seconds // _STRETCH_SECONDS)


def stored_timeline(upload: StoredUpload, stretch: int) -> Timeline:
    with suppress(MissingBlobError), upload.parsing(TIMELINE, stretch):
        return Timeline.load(upload.get(TIMELINE, stretch))
    return Timeline()


def stored_timelines(upload: StoredUpload) -> list[Timeline]:
    """In order. A file that an earlier release indexed has none until it is read again."""
    stretches = range(stretch_of(upload.upload.file.seconds or 0) + 1)
    found = in_parallel(lambda stretch: stored_timeline(upload, stretch), stretches)
    return [timeline for timeline in found if timeline.frames]
