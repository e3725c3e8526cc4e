"""An opened file, and its pages or frames as pictures.

Every failure is a LookalikeError with the code `empty_file`, `not_an_image`, `not_a_picture`,
`damaged_image`, `encrypted_file`, `too_large`, `invalid_box` or `part_not_found`, unless the file
itself raised one.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, islice, pairwise, takewhile
from typing import BinaryIO

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.schemas import FileDetails, Part, Region
from lookalike.vision.decoding import shots
from lookalike.vision.decoding.colour import choose_background, flatten, to_srgb
from lookalike.vision.decoding.formats import identify
from lookalike.vision.decoding.geometry import Rectangle, Size
from lookalike.vision.decoding.openers import open_container
from lookalike.vision.decoding.source import Limits, Source
from lookalike.vision.picture import Box, Picture

WORKING_SIDE = 1024
# A JPEG can be decoded at 1/2, 1/4 or 1/8 of its size. Settling for a little under the side that
# was asked for lets the commonest photos, 4,000 or 4,032 wide, take 1/4 and need no resizing.
_MIN_SIDE_SHARE = 15 / 16
# How far into a video to look for a frame that is not blank.
_OPENING_SECONDS = 10
_MAX_NOTES = 3

Guard = Callable[[], AbstractContextManager[object]]
"""Surrounds every call into a codec, so that a caller can limit its time."""


@dataclass(frozen=True)
class Still:
    """A picture, a page or a frame, or a `region` of one, before its pixels are decoded."""

    media: "Media"
    source: Source
    region: Region | None = None

    @property
    def size(self) -> Size:
        return self.source.frame.upright_size

    @property
    def page(self) -> int | None:
        return self.source.page

    @property
    def seconds(self) -> float | None:
        return self.source.seconds

    @property
    def offset(self) -> float:
        """Its page or its second, whichever its file goes by."""
        return self.page or self.seconds or 0

    def picture(self, box: Box | None = None, side: int | None = WORKING_SIDE) -> Picture:
        """All of it or what `box` holds, at most `side` pixels long, or with None at full size.

        A box is rounded to whole pixels and clipped. Shrinking comes first, and colour and
        orientation after it, so that the only full-size copy is the one that the codec makes.
        """
        frame, whole = self.source.frame, Rectangle(0, 0, *self.size)
        box = box or self.region
        region = whole if box is None else _clip(box, *self.size)
        longest = side or max(self.size)
        with self.media.decoding(self.page):
            raster = self.source.load(max(1, int(max(region.size) / (_MIN_SIDE_SHARE * longest))))

            def view(rectangle: Rectangle, side: int) -> Array:
                return raster.shrink(frame.locate(rectangle, raster.size), side)

            pixels = view(region, longest)
            transparent = raster.has_alpha and bool(pixels[..., 3].min() < 255)
            if raster.has_alpha:
                # The picture as the index sees it decides the background, so that all views agree.
                will_do = not transparent or (region == whole and longest == WORKING_SIDE)
                background = choose_background(pixels if will_do else view(whole, WORKING_SIDE))
                pixels = flatten(pixels, background)
            pixels = frame.turn_upright(to_srgb(pixels, self.source.profile))
        shown = (region.left, region.top, *region.size)
        return Picture(pixels, *self.size, shown, self.media.format, transparent)

    def indexed(self) -> Picture:
        """As the index knows it: a region is a picture of its own there."""
        picture = self.picture()
        if self.region is None:
            return picture
        width, height = self.region[2:]
        return replace(picture, width=width, height=height, box=(0, 0, width, height))

    @cached_property
    def small(self) -> shots.SmallFrame:
        pixels = self.picture(side=2 * shots.SMALL_SIDE).pixels
        return shots.SmallFrame.of(pixels, self.offset, self.source.lasts)


class Media:
    """A seekable file that holds a picture, pages or frames. Opening it reads only headers."""

    def __init__(self, file: BinaryIO, limits: Limits, guard: Guard) -> None:
        self.limits, self._guard = limits, guard
        self._divided: Source | None = None
        with guard():
            self.format = identify(file)
        with self.decoding():
            self._container = open_container(file, self.format, limits)

    @property
    def notes(self) -> list[str]:
        """A sentence for each of the first stretches that have turned out to be unreadable."""
        notes = list(dict.fromkeys(self._container.notes))
        if len(notes) > _MAX_NOTES:
            notes[_MAX_NOTES:] = ["More of it could not be read."]
        return notes

    @property
    def holds_more(self) -> bool:
        """Whether the stills are only a view of it: of raw data, layers, text or sound."""
        return self._container.holds_more

    @cached_property
    def details(self) -> FileDetails:
        with self.decoding():
            return self._container.details()

    def stills(self, start: float = 0) -> Iterator[Still]:
        """Every page or frame, from the one at the page or second `start`. Use one at a time."""
        return self._stills(self._container.sources(start))

    def _stills(self, sources: Iterator[Source]) -> Iterator[Still]:
        while True:
            with self.decoding():
                if (source := next(sources, None)) is None:
                    return
            self.limits.check_size(source.frame.size)
            yield Still(self, source)

    def still(self, position: Part | None = None) -> Still:
        """The page, frame or region at `position`. By default, the first part."""
        if position and position.region:
            return Still(self, self._decoded_once(position.page), position.region)
        offset = (position.page or position.seconds or 0) if position else 0
        stills = self.stills(offset)
        first = next(stills, None)
        # A frame that is there counts, even where its file understates its length.
        if position and not (
            first and (first.page, first.seconds) == (position.page, position.seconds)
        ):
            self.details.check_has(position)
        if first is None:
            raise LookalikeError("damaged_image", f"The {self.format} file holds no picture.")
        if position or first.seconds is None:
            return first
        opening = takewhile(lambda still: still.offset < _OPENING_SECONDS, stills)
        return next((s for s in chain([first], opening) if not s.small.is_blank), first)

    def _decoded_once(self, page: int | None) -> Source:
        """The picture or page, which keeps its pixels for the next of its regions."""
        if not (self._divided and self._divided.page == page):
            source = self.still(Part(page=page) if page else None).source
            self._divided = replace(source, load=lru_cache(1)(source.load))
        return self._divided

    def walk(
        self, last: Still, reached: float, seen: shots.Seen | None = None
    ) -> Iterator[tuple[Still, bool]]:
        """What follows the page or second `reached`, each with whether it begins a part.

        `last` is the latest part so far. Every page is a part, and so is each distinct shot and
        what happens within one. A walk may be broken off after any still: going on from there, with
        what it has `seen`, finds the same parts.
        """
        stills = self._stills((self._container.skim or self._container.sources)(reached))
        if last.seconds is None:
            yield from ((still, True) for still in islice(stills, 1, None))
            return
        pace, previous, seen = self._container.pace, next(stills, last), seen or shots.Seen()
        for still, following in pairwise(chain(stills, [None])):
            assert still
            frame, after = still.small, following.small if following else None
            # Half of the limit is kept for shots, so that a busy view does not fail its file.
            has_room = len(seen.seconds) < self.limits.parts / 2
            begins = (
                still.offset in seen.seconds
                or shots.begins_shot(last.small, previous.small, frame, pace)
                or (has_room and shots.shows_event(last.small, frame, seen))
                or (has_room and shots.ends_pan(last.small, frame, after))
            )
            if begins:
                seen.add(last.small, frame)
            yield still, begins
            last, previous = still if begins else last, still

    @contextmanager
    def decoding(self, page: int | None = None) -> Iterator[None]:
        try:
            with self._guard():
                yield
        except LookalikeError:
            raise
        except MemoryError as error:
            raise LookalikeError("too_large", "The picture does not fit in memory.") from error
        except Exception as error:  # Codecs report bad bytes with nearly every built-in type.
            subject = f"Page {page} of the" if page else "The"
            words = getattr(error, "strerror", None) or str(error)
            cause = words.strip().rstrip(".") or type(error).__name__
            raise LookalikeError(
                "damaged_image",
                f"{subject} {self.format} file is damaged, or of a kind not supported: {cause}.",
            ) from error

    def close(self) -> None:
        self._container.close()


def open_media(
    file: BinaryIO, limits: Limits | None = None, guard: Guard = nullcontext
) -> AbstractContextManager[Media]:
    return closing(Media(file, limits or Limits(), guard))


def _clip(box: Box, width: int, height: int) -> Rectangle:
    x, y, w, h = box
    shown = ",".join(f"{number:g}" for number in box)
    if not all(map(math.isfinite, box)) or w <= 0 or h <= 0:
        raise LookalikeError("invalid_box", f"The box {shown} needs a positive width and height.")
    left, right = (round(min(max(edge, 0), width)) for edge in (x, x + w))
    top, bottom = (round(min(max(edge, 0), height)) for edge in (y, y + h))
    if left == right or top == bottom:
        raise LookalikeError(
            "invalid_box",
            f"The box {shown} covers no pixel of the picture, which is {width} x {height}. "
            "A box is x,y,width,height in pixels.",
        )
    return Rectangle(left, top, right, bottom)
