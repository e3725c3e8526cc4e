"""Pictures that differ in one small way, and the harmless ways in which files get saved again.

A kind draws the members of a family: `KINDS[kind](family, member)` gives the pages or frames of one
file. Any two members of a family differ, and so are not duplicates. `MARKS` draws single pairs.
"""

import io
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache, partial

import av
import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from scipy import ndimage

from tests.edits import words
from tests.pictures import encode, scene

MEMBERS = 10
"""How many different members a family can have."""
SCALES = (1, 0.8, 0.5, 0.33)

Pages = list[Image.Image]

_STATES = ["open", "shut", "paid", "sent", "held", "void", "done", "late", "lost", "kept"]
_PAPERS = ["white", "#f4f6fa", "#e8e4d8"]
_font = lru_cache(ImageFont.load_default)


@lru_cache(2)
def _printed(family: int, size: tuple[int, int], letter: int) -> Image.Image:
    image, rng = Image.new("L", size, 255), np.random.default_rng(family)
    draw = ImageDraw.Draw(image)
    for top in range(2 * letter, size[1] - 6 * letter, 3 * letter):
        line = words(rng, int(rng.integers(3, max(4, size[0] // letter // 4))))
        draw.text((2 * letter, top), line, 20, _font(letter))
    return image


@lru_cache(2)
def _photo(family: int, size: tuple[int, int] = (640, 480)) -> Image.Image:
    """Soft edges and grain, as a camera gives."""
    soft = np.asarray(scene(family, size).filter(ImageFilter.GaussianBlur(0.7)))
    grain = np.random.default_rng(family).normal(0, 2, (*soft.shape[:2], 1))
    return Image.fromarray(np.clip(soft + grain, 0, 255).astype(np.uint8))


def _written(image: Image.Image, text: str, letter: int, ink: object) -> Pages:
    image = image.copy()
    place = (image.width * 0.6, image.height - 3 * letter)
    ImageDraw.Draw(image).text(place, text, ink, _font(letter))
    return [image]


def invoice(family: int, member: int, size: tuple[int, int] = (2480, 3508)) -> Pages:
    """A4 at 300 dpi, in 10 point type."""
    return _written(_printed(family, size, 42), f"Total 1,2{member}4.50", 42, 20)


def screen(family: int, member: int, size: tuple[int, int] = (3840, 2160)) -> Pages:
    shown = ImageOps.colorize(_printed(family, size, 16), "#123", "#f4f6fa")
    return _written(shown, f"Status: {_STATES[member]}", 16, "#345")


def time_stamp(family: int, member: int) -> Pages:
    image = _photo(family).copy()
    ImageDraw.Draw(image).rectangle((376, 428, 560, 458), "black")
    return _written(image, f"2024-05-17 0{member}:00:00", 16, "white")


def figure(family: int, member: int) -> Pages:
    """Somebody 18 pixels tall, who stands elsewhere in each shot."""
    image = _photo(family).copy()
    x, y = 60 + 50 * member, 100 + family * 37 % 300
    draw = ImageDraw.Draw(image)
    draw.ellipse((x, y, x + 4, y + 4), "#d9a680")
    draw.rectangle((x - 1, y + 5, x + 5, y + 11), "#e8e8f0")
    draw.rectangle((x, y + 12, x + 4, y + 18), "#202838")
    return [image]


def hue(family: int, member: int) -> Pages:
    """One thing in the picture changes its colour, and keeps its brightness."""
    image, angle = _photo(family).convert("YCbCr"), 2 * np.pi * member / MEMBERS
    colour = (128, int(128 + 40 * np.cos(angle)), int(128 + 40 * np.sin(angle)))
    ImageDraw.Draw(image).ellipse((260, 180, 360, 300), colour)
    return [image.convert("RGB")]


def later_page(family: int, member: int) -> Pages:
    size = (850, 1100)
    cover = _printed(family, size, 20)
    return [cover, *_written(_printed(family + 1, size, 20), f"Page 2 of 1{member}", 20, 20)]


def dark(family: int, member: int) -> Pages:
    """No pixel is brighter than 12 of 255."""
    return [scene(family * MEMBERS + member).point(lambda level: level * 12 // 255)]


def near_blank(family: int, member: int) -> Pages:
    """An empty sheet with its number in pencil."""
    return _written(Image.new("L", (850, 1100), 255 - family % 8 * 4), str(member), 24, 170)


KINDS: dict[str, Callable[[int, int], Pages]] = {
    "a digit on a 300 dpi page": invoice,
    "a word in a 4K screenshot": screen,
    "a time stamp": time_stamp,
    "a small figure": figure,
    "a hue": hue,
    "a later page": later_page,
    "dark": dark,
    "near-blank": near_blank,
}


def _like_digits(draw: Callable[[int, int], Pages], seed: int) -> Pages:
    return [draw(seed, member)[0] for member in ((3, 8), (5, 6), (9, 8), (0, 8))[seed % 4]]


def _form(texts: tuple[str, str], seed: int) -> Pages:
    """A page in 16 pixel type, with each of two texts after an empty check box."""
    page = ImageOps.colorize(_printed(seed, (640, 400), 16), "black", _PAPERS[seed % 3])
    ImageDraw.Draw(page).rectangle((360, 355, 372, 367), outline="#222")
    return [_written(page, text, 16, "#222")[0] for text in texts]


def _ruled(points: tuple[int, ...], seed: int) -> Pages:
    pair = _form(("Total 1250",) * 2, seed)
    ImageDraw.Draw(pair[1]).line(points, "#222")
    return pair


def _dots(seed: int) -> Pages:
    pair = _form(("Total 1250",) * 2, seed)
    for page, colour in zip(pair, ("#d33", "#2a4"), strict=True):
        ImageDraw.Draw(page).ellipse((480 + seed % 16, 358, 487 + seed % 16, 365), colour)
    return pair


def _far_digits(seed: int) -> Pages:
    pair = _like_digits(near_blank, seed)
    for sheet in pair:
        sheet.paste(sheet.crop((500, 1020, 540, 1060)), (100, 100))
    return pair


MARKS: dict[str, Callable[[int], Pages]] = {
    "a like digit in a time stamp": partial(_like_digits, time_stamp),
    "a like digit on a near-blank sheet": partial(_like_digits, near_blank),
    "two like digits, far apart on such a sheet": _far_digits,
    "a like digit on a page": lambda seed: _like_digits(
        lambda _, digit: _form((f"Total 12{digit}0",) * 2, seed), seed
    ),
    "a decimal point": partial(_form, ("Total 12 50", "Total 12.50")),
    "a minus sign": partial(_form, ("Total 1250", "Total 1250-")),
    "a tick in a check box": partial(_ruled, (363, 361, 365, 364, 370, 357)),
    "an underline of 1 pixel": partial(_ruled, (384, 369, 420, 369)),
    "a dot of 8 pixels, red or green": _dots,
}
"""From a seed, two pictures that differ by about the least that a reader would notice."""

_FORMATS: list[Callable[[Image.Image], bytes]] = [
    *(partial(encode, quality=quality) for quality in (95, 85, 75, 60, 40)),
    partial(encode, format="PNG", compress_level=1),
    partial(encode, format="WEBP", quality=80, method=0),
]
_FILTERS = [Image.Resampling[name] for name in ("LANCZOS", "BICUBIC", "BILINEAR", "BOX")]


def saved(pages: Pages, rng: np.random.Generator) -> bytes:
    """In any ordinary format and quality; several pages make a TIFF."""
    if len(pages) == 1:
        return _FORMATS[rng.integers(len(_FORMATS))](pages[0])
    compression = str(rng.choice(["tiff_lzw", "packbits", "jpeg"]))
    return encode(pages[0], "TIFF", save_all=True, append_images=pages[1:], compression=compression)


def saved_again(data: bytes, rng: np.random.Generator, scales: Sequence[float] = SCALES) -> bytes:
    """A harmless copy: mostly smaller, at times turned or mirrored, in any ordinary format."""
    file, pages = Image.open(io.BytesIO(data)), []
    scale, method = rng.choice(scales), _FILTERS[rng.integers(len(_FILTERS))]
    turn = Image.Transpose(int(rng.integers(7))) if rng.random() < 0.25 else None
    for number in range(getattr(file, "n_frames", 1)):
        file.seek(number)
        page = file.resize((round(file.width * scale), round(file.height * scale)), method)
        pages.append(page if turn is None else page.transpose(turn))
    return saved(pages, rng)


def _opened(data: bytes, rng: np.random.Generator) -> tuple[Image.Image, tuple[int, int]]:
    """A picture, and a size to shrink it to."""
    image, scale = Image.open(io.BytesIO(data)).convert("RGB"), rng.choice(SCALES[1:])
    return image, (round(image.width * scale), round(image.height * scale))


def smaller(data: bytes, rng: np.random.Generator) -> bytes:
    """Only shrunk, by one of Pillow's filters, and saved in any ordinary format."""
    image, size = _opened(data, rng)
    return saved([image.resize(size, _FILTERS[rng.integers(len(_FILTERS))])], rng)


def by_ffmpeg(data: bytes, rng: np.random.Generator) -> bytes:
    """As by `ffmpeg -vf scale -q:v N` for N from 2 to 8, which keeps a JPEG's planes apart."""
    image, size = _opened(data, rng)
    frame = av.VideoFrame.from_image(image)
    if data.startswith(b"\xff\xd8"):
        (frame,) = av.CodecContext.create("mjpeg", "r").decode(av.Packet(data))
    codec = av.CodecContext.create("mjpeg", "w")
    (codec.width, codec.height), codec.pix_fmt, codec.time_base = size, "yuvj420p", Fraction(1)
    codec.qmin = codec.qmax = int(rng.integers(2, 9))
    return bytes(codec.encode(frame.reformat(*size, "yuvj420p", interpolation="BICUBIC"))[0])


def by_opencv(data: bytes, rng: np.random.Generator) -> bytes:
    image, size = _opened(data, rng)
    method = rng.choice([cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA, cv2.INTER_LANCZOS4])
    return saved([Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=method))], rng)


def in_linear_light(data: bytes, rng: np.random.Generator) -> bytes:
    image, size = _opened(data, rng)
    levels = np.asarray(image, np.float32) / 255
    light = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    planes = [Image.fromarray(plane).resize(size, _FILTERS[0]) for plane in cv2.split(light)]
    light = np.dstack(planes).clip(0, 1)
    levels = np.where(light <= 0.0031308, light * 12.92, 1.055 * light ** (1 / 2.4) - 0.055)
    return saved([Image.fromarray(np.rint(255 * levels).astype(np.uint8))], rng)


def by_another_filter(data: bytes, rng: np.random.Generator) -> bytes:
    """Blurred and then sampled, as by scikit-image: a way that the test cannot repeat."""
    image, size = _opened(data, rng)
    soft = cv2.GaussianBlur(np.asarray(image, np.float32), (0, 0), (image.width / size[0] - 1) / 2)
    return saved([Image.fromarray(np.rint(cv2.resize(soft, size)).astype(np.uint8))], rng)


def as_webp(data: bytes, rng: np.random.Generator) -> bytes:
    image, size = _opened(data, rng)
    quality = int(rng.choice([60, 75, 80, 90]))
    return encode(image.resize(size, _FILTERS[0]), "WEBP", quality=quality)


def as_avif(data: bytes, rng: np.random.Generator) -> bytes:
    image, size = _opened(data, rng)
    return encode(image.resize(size, _FILTERS[0]), "AVIF", speed=10)


def as_gif(data: bytes, rng: np.random.Generator) -> bytes:
    image, size = _opened(data, rng)
    return encode(image.resize(size, _FILTERS[0]), "GIF")


def as_thumbnail(data: bytes, _: np.random.Generator) -> bytes:
    image = Image.open(io.BytesIO(data))
    image.thumbnail((128, 128))
    return encode(image, quality=80)


def two_exports(master: Image.Image, rng: np.random.Generator) -> tuple[bytes, bytes]:
    """A JPEG at full size and a smaller file, each made straight from the master."""
    master = master.crop((3, 3, *master.size))  # Off the blocks of any JPEG that it came from.
    size = np.rint(np.multiply(master.size, rng.choice(SCALES[1:]))).astype(int).tolist()
    small = master.resize(size, Image.Resampling.LANCZOS)
    return encode(master, quality=int(rng.choice([75, 85, 92]))), saved([small], rng)


def _enlarged(scale: float, method: str, image: Image.Image) -> Image.Image:
    size = round(image.width * scale), round(image.height * scale)
    if method in Image.Resampling.__members__:
        return image.resize(size, Image.Resampling[method])
    if method.startswith("INTER"):
        return Image.fromarray(
            cv2.resize(np.asarray(image), size, None, 0, 0, getattr(cv2, method))
        )
    planes = (np.asarray(plane, np.float32) for plane in image.split())
    zoomed = [ndimage.zoom(plane, scale, mode="reflect", grid_mode=True) for plane in planes]
    return Image.fromarray(np.rint(np.dstack(zoomed).clip(0, 255)).astype(np.uint8))


LOOKS_BETTER: dict[str, Callable[[Image.Image], Image.Image]] = {
    "Saved again": lambda image: image,
    "Turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "Mirrored": ImageOps.mirror,
    "Enlarged by 1.1, bicubic": partial(_enlarged, 1.1, "BICUBIC"),
    "Enlarged by 1.25, Lanczos": partial(_enlarged, 1.25, "LANCZOS"),
    "Enlarged by 1.6, nearest": partial(_enlarged, 1.6, "NEAREST"),
    "Enlarged by 2, nearest": partial(_enlarged, 2, "NEAREST"),
    "Enlarged by 1.6, by OpenCV": partial(_enlarged, 1.6, "INTER_CUBIC"),
    "Enlarged by 1.5, by a filter that the test lacks": partial(_enlarged, 1.5, "spline"),
    "Enlarged by 1.5, and sharpened": lambda image: _enlarged(1.5, "BICUBIC", image).filter(
        ImageFilter.UnsharpMask(1, 60, 0)
    ),
}
"""Ways to make a copy that has as many pixels as its source, or more."""


def saved_finely(image: Image.Image, rng: np.random.Generator) -> bytes:
    """Mostly with less compression than a source has."""
    ways = [*({"quality": quality} for quality in (98, 98, 95, 95, 90, 75))]
    ways += [{"format": "PNG", "compress_level": 1}, {"format": "WEBP", "quality": 95, "method": 0}]
    return encode(image, **ways[rng.integers(len(ways))])


def marked_pair(mark: str, seed: int, scale: float) -> tuple[bytes, bytes]:
    """One picture of a pair of `MARKS`, and a copy of the other, each saved in its own way."""
    rng = np.random.default_rng(seed)
    pair = MARKS[mark](seed)
    one, other = (saved([pair[index]], rng) for index in rng.permutation(2))
    return one, saved_again(other, rng, [scale])
