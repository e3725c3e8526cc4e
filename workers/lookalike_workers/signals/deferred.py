"""Computing a deferred signal: from a part's thumbnail if that settles it, or from the original."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from typing import TypeVar

from lookalike.api.errors import LookalikeError
from lookalike.signals.signal import Signal
from lookalike.vision.decoding import Still
from lookalike.vision.picture import Picture
from lookalike_workers.files.stored import StoredUpload, unless_unreadable
from lookalike_workers.signals.running import Runner

T = TypeVar("T")

log = logging.getLogger(__name__)


def deferred_values(
    upload: StoredUpload, signal: Signal[T], runner: Runner, parts: Sequence[int]
) -> Iterator[tuple[int, T]]:
    """Of these parts of an indexed file, up to the first that fails."""
    with unless_unreadable(), ExitStack() as stack:
        media = cache(lambda: stack.enter_context(upload.open()))
        for part in parts:
            try:
                # A PDF may hold text that no thumbnail shows.
                is_pdf = upload.upload.format == "PDF"
                value = None if is_pdf else runner.glance(signal, upload.thumbnail(part))
                if value is None:
                    still = media().still(upload.upload.part(part).position)
                    (value,) = runner.pictures(signal, [close_view(still, signal.side)])
            except Exception as error:
                log.exception("The %s of entry %d failed", signal.name, upload.number)
                if isinstance(error, LookalikeError):
                    raise
                return
            yield part, value


def close_view(still: Still, side: int) -> Picture:
    picture = still.picture(side=side)
    if still.source.lines is None:
        return picture
    with still.media.decoding(still.page):
        lines, values = still.source.lines(picture.box)
    return replace(picture, own_lines=lines, own_values=values)
