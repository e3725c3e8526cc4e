"""What a picture looks like as a whole, described without any learned model."""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.arrays import Array
from lookalike.vision.picture import Picture


@dataclass(frozen=True)
class Appearance:
    colours: Array


def describe_appearance(picture: Picture) -> Appearance:
    hsv = cv2.cvtColor(picture.resized(128).pixels, cv2.COLOR_RGB2HSV)
    counts = cv2.calcHist([hsv], [0, 1, 2], None, [12, 4, 4], [0, 180, 0, 256, 0, 256]).ravel()
    return Appearance(np.sqrt(counts / counts.sum()))
