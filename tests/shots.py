"""Four scenes to make pages and shots of, and ways to tell which one a still shows."""

import numpy as np
from PIL import Image, ImageDraw

from tests.pictures import scene

SCENES = [scene(seed, (160, 120)) for seed in range(4)]


def parts_of(media):
    first = media.still()
    return [first, *(still for still, begins in media.walk(first, first.offset) if begins)]


def shown(still):
    """Which of the scenes a still shows."""
    pixels = np.asarray(Image.fromarray(still.picture().pixels).resize((160, 120)), int)
    return int(np.argmin([np.abs(pixels - np.asarray(each)).mean() for each in SCENES]))


def cuts(seconds=1.6, rate=25):
    """Each scene in turn, with a small thing that moves across it."""
    for picture in SCENES:
        for step in range(round(seconds * rate)):
            frame = picture.copy()
            ImageDraw.Draw(frame).rectangle((3 * step, 50, 3 * step + 12, 62), "white")
            yield frame
