"""The linear algebra that the look vector, the groups and the object modes have in common."""

import numpy as np
from scipy.linalg import eigh

from lookalike.compute.arrays import Array


def unit(vectors: Array) -> Array:
    """Vectors, along the last axis, as float32 of length one. Zero stays zero."""
    values = np.asarray(vectors, np.float32)
    lengths = np.sqrt(np.vecdot(values, values))
    return np.asarray(values / np.maximum(lengths, 1e-12)[..., None])


def arc_distances(cosines: Array) -> Array:
    """Angles in radians, from the dot products of unit vectors (Anh et al., equation 2)."""
    # Rounding can push a dot product just past 1, where arccos is NaN.
    return np.asarray(np.arccos(np.clip(cosines, -1.0, 1.0)))


def principal_axes(rows: Array, count: int) -> Array:
    """The orthonormal directions, shape (at most count, d), that hold most of the rows' energy.

    Rows are not centred here. The cost is cubic in their number and only linear in their length.
    """
    first = max(0, len(rows) - count)
    energies, mixes = eigh(rows @ rows.T, subset_by_index=(first, len(rows) - 1))
    real = energies > 1e-4 * max(energies[-1], 1e-6)
    return unit(mixes.T[real][::-1] @ rows)
