"""Record what the default model makes of marks that stand for nothing, for `retrieval/marks.py`.

    python -m scripts.learn_marks

The marks are drawn here. The model must be in the model cache: any search by text puts it there.
"""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from lookalike.api.names import DEFAULT_MODEL
from lookalike.compute.arrays import dump
from lookalike.learning.vectors import unit
from lookalike.retrieval import marks
from lookalike.service.settings import Settings
from lookalike.signals.embedding.model.cache import CachedModel
from lookalike.signals.embedding.ranking import dct_rotate
from lookalike.vision.picture import Picture
from tests import edits

EXAMPLES = 48


def colour(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(rng.integers(256, size=3).tolist())


def word(rng: np.random.Generator) -> Image.Image:
    text, font = edits.words(rng, 1).title(), ImageFont.load_default(60)
    ground = colour(rng) if rng.random() < 0.6 else (255, 255, 255)
    ink = tuple(((np.add(ground, 128) + rng.integers(-40, 40, 3)) % 256).tolist())
    image = Image.new("RGB", (int(font.getlength(text)) + 30, 90), ground)
    ImageDraw.Draw(image).text((15, 10), text, ink, font, stroke_width=int(rng.integers(3)))
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 1.5)))


def sign(rng: np.random.Generator) -> Image.Image:
    """An emblem and a word on a board, as cut from a photo: askew, small and unevenly lit."""
    image, emblem = Image.new("RGB", (300, 220), colour(rng)), edits.logo(rng).resize((130, 130))
    draw = ImageDraw.Draw(image)
    board = draw.ellipse if rng.integers(2) else draw.rectangle
    board((10, 10, 290, 210), colour(rng), colour(rng), 8)
    image.paste(emblem, (85, 5), emblem.convert("L").point(lambda level: 255 * (level < 240)))
    text, font = edits.words(rng, 1)[:7].upper(), ImageFont.load_default(56)
    draw.text((150, 160), text, colour(rng), font, "mm", stroke_width=1)
    image = image.rotate(rng.uniform(-8, 8), Image.Resampling.BICUBIC, fillcolor="grey")
    pixels = np.array(edits.shrink(image, int(rng.integers(50, 200))), float)
    pixels *= np.linspace(rng.uniform(0.5, 1), 1, pixels.shape[1])[:, None]
    pixels += rng.normal(0, 4, pixels.shape)
    return edits.recompress(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), 50)


def main() -> None:
    model = CachedModel(Settings().model_cache, DEFAULT_MODEL).open()
    rng, nameless = np.random.default_rng(0), []
    for kind in (word, edits.logo, sign):
        pictures = [Picture.from_pixels(np.array(kind(rng))) for _ in range(EXAMPLES)]
        nameless.append(unit(model.embed_pictures(pictures).mean(axis=0)))
    known = marks.Marks(
        dct_rotate(model.embed_text("a brand logo")), dct_rotate(np.stack(nameless))
    )
    Path(marks.__file__).with_suffix(".npz").write_bytes(dump(known))


if __name__ == "__main__":
    main()
