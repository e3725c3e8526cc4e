"""Synthetic pictures for tests, and the forms that people's files come in."""

import io

import numpy as np
from PIL import Image, ImageDraw


def scene(seed: int, size: tuple[int, int] = (640, 480)) -> Image.Image:
    """Shapes scattered over a coloured wash: rich in keypoints, and different for each seed.

    A seed gives the same layout at every size, so two sizes of it are duplicates.
    """
    rng = np.random.default_rng(seed)
    tint = rng.uniform(40, 215, 3)
    wash = np.clip(tint + rng.normal(0, 40, (3, 4, 3)), 0, 255).astype(np.uint8)
    image = Image.fromarray(wash).resize(size, Image.Resampling.BICUBIC)
    draw = ImageDraw.Draw(image)
    for radius in np.geomspace(0.16, 0.012, 420) ** 1.15:
        # Irregular polygons: circles and rectangles would look alike in every scene.
        corners = int(rng.integers(3, 8))
        angles = np.sort(rng.uniform(0, 2 * np.pi, corners))
        spokes = radius * rng.uniform(0.5, 1.5, (corners, 1))
        points = rng.random(2) + spokes * np.column_stack([np.cos(angles), np.sin(angles)])
        colour = np.clip(tint + rng.normal(0, 30, 3) + rng.uniform(-130, 130), 0, 255)
        draw.polygon((points * size).ravel().tolist(), fill=tuple(int(c) for c in colour))
    return image


def encode(image: Image.Image, format: str = "JPEG", **options: object) -> bytes:
    """The bytes of `image` saved as a file; `options` are Pillow's for that format."""
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()
