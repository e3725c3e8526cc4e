"""Felzenszwalb and Huttenlocher's segmentation of a graph (2004), of pixels or of pictures."""

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.compute.kernels import kernel


def segment_graph(ends: Array, weights: Array, vertices: int, scale: float, smallest: int) -> Array:
    """For each vertex, the lowest vertex of its component. `ends` has shape (edges, 2).

    From the lightest on, an edge joins two components unless it outweighs the heaviest inside
    either by more than `scale` over that one's size. As in the authors' program, a second pass
    joins each component of fewer than `smallest` vertices to a neighbour.
    """
    ends, weights = np.ascontiguousarray(ends, np.int32), np.asarray(weights, np.float64)
    return np.asarray(_join(ends, weights, np.argsort(weights), vertices, float(scale), smallest))


@kernel
def _join(
    ends: Array, weights: Array, order: Array, vertices: int, scale: float, smallest: int
) -> Array:
    parents, sizes = np.arange(vertices), np.ones(vertices, np.int64)
    tolerances = np.full(vertices, scale)

    def root(vertex: int) -> int:
        while parents[vertex] != vertex:
            parents[vertex] = parents[parents[vertex]]
            vertex = parents[vertex]
        return vertex

    # The second pass needs only the edges that the first refused, which gather at `order`'s front.
    for second_pass in (False, True):
        refused = 0
        for edge in order:
            a, b = root(ends[edge, 0]), root(ends[edge, 1])
            if a == b:
                continue
            if (
                min(sizes[a], sizes[b]) < smallest
                if second_pass
                else weights[edge] <= min(tolerances[a], tolerances[b])
            ):
                a, b = min(a, b), max(a, b)
                parents[b] = a
                sizes[a] += sizes[b]
                tolerances[a] = weights[edge] + scale / sizes[a]
            else:
                order[refused] = edge
                refused += 1
        order = order[:refused]
    for vertex in range(vertices):
        parents[vertex] = root(vertex)
    return parents
