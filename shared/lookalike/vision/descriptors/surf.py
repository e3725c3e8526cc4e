"""SURF (Bay, Tuytelaars and Van Gool, 2006), from mahotas: OpenCV's wheels leave it out."""

import numpy as np

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.vision.descriptors.signed import from_bytes, to_bytes
from lookalike.vision.keypoints import Keypoints, most_useful

LENGTH = 64

# mahotas's default. Its responses are not on the scale of OpenCV's `minHessian`.
_THRESHOLD = 0.1
# mahotas drops a keypoint whose window leaves the picture, which in a small one is nearly all.
_MARGIN = 48
# Measured on Gaussian blobs: the diameter that SIFT reports, over the scale that mahotas does.
_DIAMETER = 2.8
# mahotas describes a window one pixel above and left of the point given. Uncorrected, the window
# wanders around its keypoint as the picture turns.
_WINDOW_OFFSET = np.array([1, 1, 0, 0, 0])
# Its wavelets are twice the scale wide, rounded. One of odd width has unequal halves, and measures
# brightness in place of gradient. Scales this near to a whole number give even widths.
_SCALE_SLACK = 0.24

# A descriptor is 4 by 4 cells of (dx, dy, |dx|, |dy|), in a frame that turns with the keypoint.
# A mirror reverses that frame's y axis, along which mahotas's cells run first.
_MIRRORED = np.arange(LENGTH).reshape(4, 4, 4)[:, ::-1].ravel()
_NEGATED = np.arange(LENGTH) % 4 == 1


def extract(grey: Array, limit: int | None) -> Keypoints:
    try:
        from mahotas.features import surf
    except ImportError as error:
        raise LookalikeError(
            "missing_extra",
            "SURF needs mahotas. In Lookalike's source folder, run: pip install '.[surf]'",
        ) from error
    integral = surf.integral(np.pad(grey, _MARGIN, mode="edge"))
    found = surf.interest_points(integral, threshold=_THRESHOLD, is_integral=True)
    places = found[:, :2] - _MARGIN
    found = found[((places >= 0) & (places < np.subtract(grey.shape, 0.5))).all(axis=1)]
    if len(found):
        # The response is a determinant, so its root is what grows in step with contrast.
        found = found[most_useful(_geometry(found), np.sqrt(found[:, 3]))[:limit]]
    whole = np.rint(found[:, 2])
    found[:, 2] = np.clip(found[:, 2], whole - _SCALE_SLACK, whole + _SCALE_SLACK)
    described = surf.descriptors(integral, found + _WINDOW_OFFSET, is_integral=True)
    described[:, :5] -= _WINDOW_OFFSET
    # mahotas turns anticlockwise, from straight up.
    angles = (-90 - np.degrees(described[:, 5])) % 360
    geometry = np.column_stack([_geometry(described), angles]).astype(np.float32)
    return Keypoints(geometry, to_bytes(described[:, 6:]))


vectors = from_bytes


def mirror(descriptors: Array) -> Array:
    return np.where(_NEGATED, -descriptors, descriptors)[:, _MIRRORED]


def _geometry(found: Array) -> Array:
    """x, y and diameter in the picture without its margin, from mahotas's y, x and scale."""
    return np.column_stack([found[:, 1::-1] - _MARGIN + 0.5, found[:, 2] * _DIAMETER])
