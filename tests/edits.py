"""What happens to pictures in the wild, and unrelated pictures that have something in common."""

import io
from collections.abc import Callable
from textwrap import wrap

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from tests.pictures import encode, scene

Edit = Callable[[Image.Image, np.random.Generator], Image.Image]

_SYLLABLES = wrap("thaninerreatenortiestealarsttondhaisitouseovecomedel", 2)


def crop(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A quarter of the area, from anywhere."""
    width, height = image.width // 2, image.height // 2
    left, top = int(rng.integers(width)), int(rng.integers(height))
    return image.crop((left, top, left + width, top + height))


def shrink(image: Image.Image, side: int = 160) -> Image.Image:
    return ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS)


def recompress(image: Image.Image, quality: int = 15) -> Image.Image:
    return Image.open(io.BytesIO(encode(image, quality=quality)))


def caption(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Outlined capitals across the top, and a bar of text over the bottom."""
    image = image.copy()
    draw, (width, height) = ImageDraw.Draw(image), image.size
    font = ImageFont.load_default(min(image.size) // 9)
    shout = words(rng, 3).upper()
    draw.text(
        (width / 2, height / 10),
        shout,
        "white",
        font,
        "mm",
        0,
        "center",
        stroke_width=2,
        stroke_fill="black",
    )
    draw.rectangle((0, 0.84 * height, width, height), "black")
    draw.text((width / 2, 0.92 * height), words(rng, 4), "white", font, "mm")
    return image


def screenshot(image: Image.Image, share: float = 0.7) -> Image.Image:
    """The picture in a window that is always the same, filling `share` of its width and height."""
    window = Image.new("RGB", (1280, 900), (238, 240, 243))
    draw, rng = ImageDraw.Draw(window), np.random.default_rng(0)
    font = ImageFont.load_default(20)
    for top in range(70, 900, 36):
        draw.text((14, top), words(rng, 22), (50, 50, 70), font)
    draw.rectangle((0, 0, 1280, 56), (40, 60, 110))
    draw.text((20, 10), words(rng, 9), "white", ImageFont.load_default(30))
    shown = ImageOps.contain(image, (round(1280 * share), round(900 * share)))
    window.paste(shown, ((1280 - shown.width) // 2, (900 - shown.height) // 2))
    return window


def collage(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """The picture at two fifths of the width of a busy sheet: a sixth of its area, or less."""
    sheet = scene(int(rng.integers(10**6, 10**7)), (1200, 900))
    small = ImageOps.contain(image, (480, 400))
    sheet.paste(small, (int(rng.integers(1200 - 480)), int(rng.integers(900 - 400))))
    return sheet


def trim(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    left, top, right, bottom = rng.uniform(0.01, 0.08, 4) * (image.size * 2)
    return image.crop((left, top, image.width - right, image.height - bottom))


def recolour(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """As a filter does: other hues, saturation and tones."""
    turn, power = int(rng.integers(10, 60)), rng.choice([0.6, 1.6])
    hue, saturation, value = image.convert("HSV").split()
    bands = (
        hue.point(lambda h: (h + turn) % 256),
        saturation,
        value.point(lambda v: 255 * (v / 255) ** power),
    )
    return ImageEnhance.Color(Image.merge("HSV", bands).convert("RGB")).enhance(
        rng.uniform(0.6, 1.5)
    )


def cut_out(image: Image.Image, background: Image.Image) -> Image.Image:
    """The middle of the picture, as an oval, where it was but on another background."""
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).ellipse((np.array([0.2, 0.1, 0.8, 0.9]) * (image.size * 2)).tolist(), 255)
    return Image.composite(image, background.resize(image.size), mask)


def portrait(wall: Image.Image, subject: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A head and shoulders cut from `subject`, before a wall, by a camera that moved a little."""
    mask, place = Image.new("L", wall.size), np.array(wall.size * 2) * rng.uniform(0.96, 1.04)
    for shape in ([0.38, 0.12, 0.62, 0.55], [0.24, 0.48, 0.76, 1.5]):
        ImageDraw.Draw(mask).ellipse((place * shape).tolist(), 255)
    return _retaken(Image.composite(subject.resize(wall.size), wall, mask), rng, tilt=0.01)


def rescan(sheet: Image.Image, rng: np.random.Generator, *, by_hand: bool = False) -> Image.Image:
    """The same sheet scanned again, or `by_hand`, photographed on a desk in uneven light."""
    ground = (90, 70, 50) if by_hand else "white"
    laid = ImageOps.expand(sheet, min(sheet.size) // (6 if by_hand else 30), ground)
    laid = laid.rotate(rng.uniform(-3, 3), Image.Resampling.BICUBIC, expand=True, fillcolor=ground)
    pixels = np.asarray(_retaken(laid, rng, tilt=0.08 if by_hand else 0.002), np.float32)
    if by_hand:
        pixels *= np.linspace(*rng.uniform(0.6, 1, 2), len(pixels))[:, None, None]
    return shrink(
        Image.fromarray(pixels.astype(np.uint8)), int(max(laid.size) * rng.uniform(0.6, 1))
    )


def _retaken(image: Image.Image, rng: np.random.Generator, tilt: float) -> Image.Image:
    """With corners that move by up to the share `tilt`, and other focus, tones and noise."""
    corners = np.array([[0, 0], [0, 1], [1, 1], [1, 0]])
    quad = np.abs(corners - rng.uniform(0, tilt, (4, 2))) * image.size
    image = image.transform(
        image.size, Image.Transform.QUAD, quad.ravel().tolist(), Image.Resampling.BICUBIC
    )
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1))), np.float32)
    pixels = 255 * (pixels / 255) ** rng.uniform(0.8, 1.3) + rng.normal(
        0, 3, (*pixels.shape[:2], 1)
    )
    return Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8))


def mosaic(images: list[Image.Image]) -> Image.Image:
    """10 megapixels with real detail all over, from 30 small photos."""
    sheet = Image.new("RGB", (3900, 2600))
    for number, image in enumerate(images[:30]):
        sheet.paste(ImageOps.fit(image, (650, 520)), (number % 6 * 650, number // 6 * 520))
    return sheet


def detail(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """A square of a sixth of the height, from anywhere."""
    side = image.height // 6
    left, top = int(rng.integers(image.width - side)), int(rng.integers(image.height - side))
    return image.crop((left, top, left + side, top + side))


EDITS: dict[str, Edit] = {
    "crop to a quarter": crop,
    "shrink to 160 px": lambda image, _: shrink(image),
    "JPEG quality 15": lambda image, _: recompress(image),
    "turn by 90": lambda image, _: image.rotate(90, expand=True),
    "turn by 17": lambda image, _: image.rotate(17, Image.Resampling.BICUBIC, expand=True),
    "mirror": lambda image, _: ImageOps.mirror(image),
    "grey": lambda image, _: image.convert("L").convert("RGB"),
    "caption": caption,
    "screenshot": lambda image, _: screenshot(image),
    "collage": collage,
    "trim": trim,
    "letterbox": lambda image, _: ImageOps.pad(image, (max(image.size) * 5 // 4,) * 2),
    "recolour": recolour,
    "tiled watermark": lambda image, _: watermark(image, tiled=True),
    "another background": lambda image, rng: cut_out(image, scene(int(rng.integers(10**6)) + 999)),
}


def banner(image: Image.Image) -> Image.Image:
    """The same busy strips over the top and the bottom."""
    image, height = image.copy(), image.height // 6
    for top, seed in ((0, 901), (image.height - height, 902)):
        strip = scene(seed).crop((0, 0, 640, 80)).resize((image.width, height))
        font = ImageFont.load_default(height // 2)
        ImageDraw.Draw(strip).text((8, height / 5), f"BREAKING NEWS {seed}", "white", font)
        image.paste(strip, (0, top))
    return image


def watermark(image: Image.Image, *, tiled: bool) -> Image.Image:
    """The same translucent words, in one corner or all over."""
    layer = Image.new("RGBA", image.size)
    draw, font = ImageDraw.Draw(layer), ImageFont.load_default(image.width // 20)
    spots = [(x / 3 + 0.02, y / 5 + 0.05) for x in range(3) for y in range(5)]
    for x, y in spots if tiled else spots[-1:]:
        place, ink = (x * image.width, y * image.height), (255, 255, 255, 170)
        draw.text(place, "StockPix 24", ink, font, stroke_width=1, stroke_fill=(0, 0, 0, 120))
    return Image.alpha_composite(image.convert("RGBA"), layer).convert("RGB")


def logo(rng: np.random.Generator) -> Image.Image:
    """Two or three plain shapes on white."""
    image = Image.new("RGB", (1200, 1200), "white")
    draw = ImageDraw.Draw(image)
    for shape in rng.integers(3, size=rng.integers(2, 4)):
        colour, radius = tuple(rng.integers(220, size=3).tolist()), rng.uniform(120, 330)
        centre = rng.uniform(350, 850, 2).tolist()
        if shape == 0:
            draw.circle(centre, radius, colour)
        elif shape == 1:
            draw.regular_polygon(
                (centre, radius), int(rng.integers(3, 6)), rng.uniform(0, 360), colour
            )
        else:
            draw.line(rng.uniform(200, 1000, 6).tolist(), colour, 90)
    return shrink(image, 400)


def page(seed: int) -> Image.Image:
    """A page of text. All pages have the same typeface, margins and lines."""
    image, rng = Image.new("RGB", (850, 1100), "white"), np.random.default_rng(seed)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(20)
    for top in range(80, 1020, 30):
        draw.text((70, top), words(rng, 20)[: rng.integers(66, 76)], "black", font)
    return image


def form(seed: int) -> Image.Image:
    """The same printed form, with three of its fields filled in differently."""
    image, rng = Image.new("RGB", (850, 1100), "white"), np.random.default_rng(seed)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(20)
    printed = np.random.default_rng(0)
    for line, top in enumerate(range(80, 1020, 52)):
        draw.text((60, top), words(printed, 9)[:36], "black", font)
        draw.rectangle((440, top - 6, 790, top + 30), outline="black", width=2)
        if line % 6 == 2:
            draw.text((450, top), words(rng, 3), "black", font)
    return image


def words(rng: np.random.Generator, count: int) -> str:
    return " ".join("".join(rng.choice(_SYLLABLES, rng.integers(1, 4))) for _ in range(count))
