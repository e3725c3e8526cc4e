"""A picture's objects: its regions, each described by one vector (Anh et al., sections 2 and 3)."""

from dataclasses import dataclass

import cv2
import numpy as np

from lookalike.arrays import Array
from lookalike.names import Preset
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.picture import Box, Picture
from lookalike.vision.segmentation import find_regions, trace_outline


@dataclass(frozen=True)
class Objects:
    vectors: Array
    weights: Array
    boxes: Array
    corners: Array
    owners: Array

    def __len__(self) -> int:
        return len(self.vectors)

    def outline(self, number: int) -> Array:
        return self.corners[self.owners == number]

    def at(self, box: Box) -> int:
        centres = self.boxes[:, :2] + self.boxes[:, 2:] / 2
        wanted = np.add(box[:2], np.divide(box[2:], 2))
        return int(np.linalg.norm(centres - wanted, axis=1).argmin())


def find_objects(picture: Picture, keypoints: Keypoints, preset: Preset) -> Objects:
    small = picture.resized(128)
    regions = find_regions(small.pixels)
    areas = np.bincount(regions.ravel())
    order = np.argsort(-areas)[:8]
    hsv = cv2.cvtColor(small.pixels, cv2.COLOR_RGB2HSV)
    masks = [(regions == region).astype(np.uint8) for region in order]
    counts = np.array(
        [cv2.calcHist([hsv], [0, 1], m, [12, 4], [0, 180, 0, 256]).ravel() for m in masks]
    )
    outlines = [small.to_original(trace_outline(mask)) for mask in masks]
    return Objects(
        np.sqrt(counts / counts.sum(axis=1, keepdims=True)),
        areas[order] / areas[order].sum(),
        np.array([[*o.min(axis=0), *np.ptp(o, axis=0)] for o in outlines]),
        np.concatenate(outlines),
        np.repeat(np.arange(len(order)), [len(o) for o in outlines]),
    )
