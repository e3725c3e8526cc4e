"""Mean shift with a flat kernel (Grycuk et al., section 2), as blocked matrix products."""

from collections.abc import Iterator

import numpy as np

from lookalike.compute.arrays import Array

# As in scikit-learn: a window has settled when it moves less than this share of its radius.
_TOLERANCE = 1e-3
_MAX_STEPS = 100
# Pairs of points whose distances are held at once: 8 MB.
_BLOCK_PAIRS = 2**21


def mean_shift(points: Array, bandwidth: float) -> Array:
    """The modes of one or more points, shape (modes, d), densest first.

    A window of radius `bandwidth` starts on every point and climbs the density (equations 1 to 3).
    Time grows with the square of the number of points, and memory in proportion to it.
    """
    # Squared distances lose fewer digits around the origin.
    origin = points.mean(axis=0, dtype=np.float32)
    points = points - origin
    # Every radius beyond the diameter acts alike, and its square may not fit a float32.
    radius = min(bandwidth, 4 * float(np.linalg.norm(points, axis=1).max()))
    modes, densities = _climb(points, radius)
    modes = modes[np.lexsort((modes[:, 0], densities))[::-1]]
    return np.asarray(_thin_out(modes, radius) + origin)


def sample_rows(points: Array, limit: int, rng: np.random.Generator) -> Array:
    """At most `limit` of the points, drawn without replacement."""
    if len(points) <= limit:
        return points
    return points[np.sort(rng.choice(len(points), limit, replace=False))]


def _climb(points: Array, radius: float) -> tuple[Array, Array]:
    """Where the windows settle, and how many points each then holds."""
    moving = points
    modes, densities = [], []
    for step in range(1, _MAX_STEPS + 1):
        means, counts = _window_means(moving, points, radius)
        settled = np.linalg.norm(means - moving, axis=1) <= _TOLERANCE * radius
        settled |= (counts <= 1) | (step == _MAX_STEPS)
        modes.append(means[settled])
        densities.append(counts[settled])
        if settled.all():
            break
        # Windows that have met share the rest of their way, so one goes on for all.
        moving = np.array(list({mean.tobytes(): mean for mean in means[~settled]}.values()))
    return np.concatenate(modes), np.concatenate(densities)


def _window_means(centres: Array, points: Array, radius: float) -> tuple[Array, Array]:
    """The mean (equation 10) and the number of the points in each window."""
    means, counts = centres.copy(), np.empty(len(centres), np.int64)
    for rows, inside in _windows(centres, points, radius):
        counts[rows] = count = np.count_nonzero(inside, axis=1)
        # A window with only its own point stays where it is. At small radii that is most of them.
        shared = np.flatnonzero(count > 1)
        sums = inside[shared].astype(points.dtype) @ points
        means[rows][shared] = sums / count[shared, None]
    return means, counts


def _thin_out(modes: Array, radius: float) -> Array:
    """Drop every mode within `radius` of an earlier one that is kept."""
    kept = np.ones(len(modes), bool)
    for rows, inside in _windows(modes, modes, radius):
        for row, near in enumerate(inside, rows.start):
            if kept[row]:
                kept[row + 1 :] &= ~near[row + 1 :]
    return modes[kept]


def _windows(centres: Array, points: Array, radius: float) -> Iterator[tuple[slice, Array]]:
    """Blocks of centres, each with the flat kernel (equation 9): a mask, shape (block, points)."""
    # |c - p| <= r is c.p - |p|^2 / 2 >= (|c|^2 - r^2) / 2: one product and one comparison.
    columns = np.column_stack([points, -np.square(points).sum(axis=1) / 2]).T
    padded = np.column_stack([centres, np.ones(len(centres), centres.dtype)])
    bounds = (np.square(centres).sum(axis=1, keepdims=True) - radius**2) / 2
    size = max(1, _BLOCK_PAIRS // len(points))
    for start in range(0, len(centres), size):
        rows = slice(start, start + size)
        yield rows, padded[rows] @ columns >= bounds[rows]
