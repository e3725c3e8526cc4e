"""What every format's opener returns: headers, read before any memory is spent on pixels."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import BinaryIO, NamedTuple

from PIL import Image
from PIL.ExifTags import Base
from PIL.JpegImagePlugin import JpegImageFile, get_sampling

from lookalike.api.errors import too_large
from lookalike.schemas import FileDetails
from lookalike.vision.decoding.colour import Profile
from lookalike.vision.decoding.geometry import Frame, Size
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.picture import Box, Line

# From this size on, we use decoders that fill one array. Pillow's would hold several copies of a
# WebP or an AVIF, and map the whole of a compressed TIFF.
HUGE_PIXELS = 40_000_000


@dataclass(frozen=True)
class Limits:
    pixels: int = 300_000_000
    side: int = 500_000
    """Codecs spend memory on every row, however short it is."""
    parts: int = 10_000
    seconds: float = 6 * 3600

    def check_size(self, size: Size) -> None:
        found = f"The picture has {size[0]:,} x {size[1]:,} pixels"
        if size[0] * size[1] > self.pixels:
            raise too_large(found, f"{self.pixels:,}")
        if max(size) > self.side:
            raise too_large(found, f"{self.side:,} on the longer side")

    def check_length(self, details: FileDetails, parts: int) -> None:
        """Of a file to be indexed, in which this many `parts` have been found so far."""
        if (details.pages or 0) > self.parts:
            raise too_large(f"The file has {details.pages:,} pages", f"{self.parts:,}")
        if (details.seconds or 0) > self.seconds:
            raise too_large(f"The file lasts {details.seconds:,.0f} s", f"{self.seconds:,.0f} s")
        if parts > self.parts:
            raise too_large(f"The file has at least {parts:,} shots", f"{self.parts:,}")


class Quantisation(NamedTuple):
    """How JPEG has rounded a picture."""

    tables: list[list[int]]
    """The steps of a block's 64 coefficients, by rows: for brightness, and then for colour."""
    subsampling: int
    """Of colour, as Pillow numbers it."""


@dataclass(frozen=True)
class Source:
    """A picture, a page or a frame. `load(n)` decodes it, perhaps up to n times smaller."""

    frame: Frame
    profile: Profile
    load: Callable[[int], Raster]
    page: int | None = None
    seconds: float | None = None
    lasts: float = 0
    quantisation: Quantisation | None = None
    lines: Callable[[Box], tuple[list[Line], list[Line]]] | None = None
    """Gives the lines and the filled-in values that the file holds for a box of it."""

    @classmethod
    def from_pillow(
        cls, image: Image.Image, load: Callable[[int], Raster] | None = None
    ) -> "Source":
        frame = Frame(image.size, orientation(image))
        quantisation = None
        if isinstance(image, JpegImageFile) and (tables := sorted(image.quantization.items())):
            quantisation = Quantisation([table for _, table in tables[:3]], get_sampling(image))
        load = load or (lambda _: Raster(image))
        return cls(frame, image.info.get("icc_profile"), load, quantisation=quantisation)


@dataclass(frozen=True)
class Container:
    """An opened file. `sources(start)` begins with the one at that page or second."""

    sources: Callable[[float], Iterator[Source]]
    details: Callable[[], FileDetails] = FileDetails
    holds_more: bool = False
    skim: Callable[[float], Iterator[Source]] | None = None
    """Like `sources`, but quicker: only a frame every `pace` seconds or so."""
    pace: float = 0
    close: Callable[[], None] = lambda: None
    notes: list[str] = field(default_factory=list)
    """Grows by a sentence whenever reading finds that a stretch of the file cannot be had."""

    @classmethod
    def of_picture(cls, source: Source, details: Callable[[], FileDetails]) -> "Container":
        return cls(lambda _: iter([source]), details)

    @classmethod
    def of_pages(
        cls, count: int, page: Callable[[int], Source], details: Callable[[], FileDetails]
    ) -> "Container":
        """`page` opens one by its index, from 0."""

        def sources(start: float) -> Iterator[Source]:
            for number in range(max(1, int(start)), count + 1):
                yield replace(page(number - 1), page=number)

        return cls(sources, lambda: details().model_copy(update={"pages": count}))


def from_second(frames: Iterable[Source], start: float) -> Iterator[Source]:
    """The frame that is showing at `start`, and those after it."""
    showing = None
    for frame in frames:
        if (frame.seconds or 0) < start:
            showing = frame
            continue
        if showing and frame.seconds != start:
            yield showing
        showing = None
        yield frame
    if showing:
        yield showing


def orientation(image: Image.Image) -> int:
    try:
        # The PNG class's own method would decode the pixels, and their faults would be lost here.
        return int(Image.Image.getexif(image).get(Base.Orientation, 1))
    except Exception:  # However EXIF is broken, the pixels are still good.
        return 1


def content(file: BinaryIO) -> bytes:
    file.seek(0)
    return file.read()
