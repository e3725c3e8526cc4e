"""The frames of a GIF, an animated PNG, WebP or AVIF."""

import io
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from typing import BinaryIO

from PIL.ImageFile import ImageFile

from lookalike.schemas import FileDetails
from lookalike.vision.decoding import camera
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source, content, from_second

# Browsers show a frame for a tenth of a second if it asks for a hundredth or less.
_TOO_SHORT_MS, _USUAL_MS = 10, 100


def picture_or_animation(
    file: BinaryIO,
    limits: Limits,
    kind: Callable[[BinaryIO], ImageFile],
    describe: Callable[[ImageFile], Source] = Source.from_pillow,
) -> Container:
    """A file that Pillow's class `kind` reads, and that may have several frames."""
    file.seek(0)
    image = kind(file)
    first = describe(image)
    limits.check_size(image.size)
    if not getattr(image, "is_animated", False):
        return Container.of_picture(first, lambda: camera.from_exif(image.getexif))

    notes: list[str] = []

    def frames() -> Iterator[Source]:
        return _frames(kind(io.BytesIO(content(file))), first, notes)

    def details() -> FileDetails:
        seconds = round(sum(frame.lasts for frame in frames()), 3)
        return camera.from_exif(image.getexif).model_copy(update={"seconds": seconds})

    return Container(lambda start: from_second(frames(), start), details, notes=notes)


def _frames(image: ImageFile, first: Source, notes: list[str]) -> Iterator[Source]:
    elapsed = 0.0
    for index in count():
        try:
            image.seek(index)
            raster = Raster(image.copy())
        except (EOFError, OSError, ValueError, SyntaxError, IndexError) as error:
            if not index:
                raise
            # One that breaks off is shown as far as it goes.
            if not isinstance(error, EOFError) or index < getattr(image, "n_frames", 0):
                notes.append(f"Nothing could be read after frame {index:,}.")
            return
        lasts = image.info.get("duration") or 0
        lasts = lasts if lasts > _TOO_SHORT_MS else _USUAL_MS
        yield replace(
            first, load=_loader(raster), seconds=round(elapsed) / 1000, lasts=lasts / 1000
        )
        elapsed += lasts


def _loader(raster: Raster) -> Callable[[int], Raster]:
    return lambda _: raster
