"""Plane geometry in unit coordinates. A transform is a 3 x 3 homography; a frame is (w, h)."""

import cv2
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import kernel

_UNIT_SQUARE = np.array([[0.0, 0], [1, 0], [1, 1], [0, 1]])
_QUARTER_TURN = np.array([[0, 1, 0], [-1, 0, 1], [0, 0, 1]])
_TURNS = np.stack([np.linalg.matrix_power(_QUARTER_TURN, turns) for turns in range(4)])
_SYMMETRIES = np.concatenate([_TURNS, _TURNS @ [[-1, 0, 1], [0, 1, 0], [0, 0, 1]]])


def corners(frame: Array) -> Array:
    return np.asarray(_UNIT_SQUARE * frame)


def move_points(transform: Array, points: Array) -> Array:
    """Map x and y, shape (n, 2)."""
    moved = points @ transform[:, :2].T + transform[:, 2]
    return np.asarray(moved[:, :2] / moved[:, 2:])


@kernel
def move_keypoints(transform: Array, geometry: Array) -> Array:
    """Map x, y, diameter and angle in radians, shape (n, 4)."""
    # As complex numbers, a keypoint is a place and a short arrow.
    along_x, along_y, offset = transform[0] + 1j * transform[1]
    moved = np.empty((len(geometry), 4), np.float32)
    for i, (x, y, size, angle) in enumerate(geometry):
        # A keypoint on the horizon lands far away.
        depth = transform[2, 0] * x + transform[2, 1] * y + transform[2, 2] + 1e-300
        place = (along_x * x + along_y * y + offset) / depth
        across, down = along_x - place * transform[2, 0], along_y - place * transform[2, 1]
        arrow = (across * np.cos(angle) + down * np.sin(angle)) * size / depth
        moved[i, 0], moved[i, 1], moved[i, 2] = place.real, place.imag, abs(arrow)
        moved[i, 3] = np.arctan2(arrow.imag, arrow.real)
    return moved


def linear_part(transform: Array, point: Array) -> Array:
    """The 2 x 2 Jacobian at a point."""
    moved = transform @ (*point, 1)
    linear = transform[:2, :2] - np.outer(moved[:2] / moved[2], transform[2, :2])
    return np.asarray(linear / moved[2])


def mirroring(frame: Array) -> Array:
    """The transform that swaps a frame's left and right."""
    return np.array([[-1, 0, frame[0]], [0, 1, 0], [0, 0, 1]])


def symmetries(source: Array, target: Array) -> Array:
    """The 8 ways to lay one frame on another, shape (8, 3, 3): 4 turns, then those mirrored.

    Number i shows a picture as `np.rot90(pixels, i)` does, after `np.fliplr` from 4 on.
    """
    return np.asarray(np.diag([*target, 1]) @ _SYMMETRIES @ np.diag([*(1 / source), 1]))


def overlap(transform: Array, source: Array, target: Array) -> Array:
    """The convex polygon of the source frame that lands in the target frame, shape (n, 2).

    Clipping in homogeneous coordinates also cuts off whatever lies beyond the horizon.
    """
    x, y, depth = transform
    polygon = list(corners(source))
    for edge in (x, y, target[0] * depth - x, target[1] * depth - y):
        sides = [edge[0] * point[0] + edge[1] * point[1] + edge[2] for point in polygon]
        clipped = []
        for i, (point, side) in enumerate(zip(polygon, sides, strict=True)):
            if side * sides[i - 1] < 0:
                clipped.append(point + (polygon[i - 1] - point) * side / (side - sides[i - 1]))
            if side >= 0:
                clipped.append(point)
        polygon = clipped
    return np.array(polygon).reshape(-1, 2)


def area(polygon: Array) -> float:
    return cv2.contourArea(polygon.astype(np.float32)) if len(polygon) > 2 else 0.0


def hull(points: Array) -> Array:
    return cv2.convexHull(points.astype(np.float32)).reshape(-1, 2)


def shrunk(polygon: Array, factor: float) -> Array:
    """A polygon with some area, scaled about its centre of mass."""
    moments = cv2.moments(polygon.astype(np.float32))
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return np.asarray(centre + (polygon - centre) * factor)


def inside(polygon: Array, points: Array) -> Array:
    """Which points lie in a convex polygon, whichever way round it runs."""
    edges = np.roll(polygon, -1, axis=0) - polygon
    normals = edges[:, ::-1] * (1, -1)
    sides = normals @ points.T - (normals * polygon).sum(axis=1, keepdims=True)
    return np.asarray((sides >= -1e-9).all(axis=0) | (sides <= 1e-9).all(axis=0))
