"""Groups of pictures, by iterated graph-based clustering (Anh et al., section 4).

Vertices are pictures. Edges join nearest neighbours, not all pairs, and weigh their arc distance.
The paper leaves its thresholds to the user; here they follow from the first graph's weights.
"""

from dataclasses import dataclass

import faiss
import numpy as np

from lookalike.compute.arrays import Array
from lookalike.learning.vectors import arc_distances, principal_axes, unit
from lookalike.vision.graphs import segment_graph

NEIGHBOURS = 10
DIMENSIONS = 32
ROWS_FOR_AXES = 1000
# The segmentation follows chains of short edges, so one picture between two kinds can join them.
# Averaging each picture with its neighbours first pulls such pictures to one side: two members of
# a group then share their class 8 times in 10 on corel11 and wang, against 4 to 8 without.
AVERAGING_ROUNDS = 2
# k in median edges, for each vertex of the smallest group. From 0.05 to 0.2 the groups are as pure.
SCALE_PER_VERTEX = 0.2
# F "lessens the weight by 90% its original value", read as: a tenth is left.
REDUCTION = 0.1
IDLE_LOOPS = 3
MOST_LOOPS = 20


@dataclass(frozen=True)
class Graph:
    """Undirected edges: `ends` has shape (m, 2), with the lower vertex first."""

    ends: Array
    weights: Array

    def extended(self, other: "Graph") -> "Graph":
        """Each edge of either graph once, at this graph's weight where both have it."""
        ends = np.concatenate([self.ends, other.ends])
        _, first = np.unique(ends[:, 0] << 32 | ends[:, 1], return_index=True)
        return Graph(ends[first], np.concatenate([self.weights, other.weights])[first])

    def among(self, vertices: Array) -> "Graph":
        """The edges with both ends in a mask of vertices."""
        kept = vertices[self.ends].all(axis=1)
        return Graph(self.ends[kept], self.weights[kept])


@dataclass(frozen=True)
class Thresholds:
    scale: float
    """Felzenszwalb and Huttenlocher's k: the larger, the larger the components."""
    mean: float
    deviation: float
    """T1: the most that a qualified group's edge weights may average, and vary by."""
    size: int
    """T1 and T3: the fewest vertices that make a group."""
    short: float
    """T2: the heaviest edge that F reduces."""

    @classmethod
    def derive(cls, weights: Array, vertices: int) -> "Thresholds":
        size = _smallest_group(vertices)
        median, mean, short = np.quantile(weights, [0.5, 0.75, 0.9]).tolist()
        return cls(SCALE_PER_VERTEX * size * median, mean, float(weights.std()), size, short)


def discover_groups(vectors: Array, rng: np.random.Generator) -> Array:
    """The group of each unit vector, numbered from 0 with the largest first."""
    if len(vectors) < 2:
        return np.zeros(len(vectors), np.int64)
    points = _averaged_with_neighbours(vectors, rng)
    groups = _place_leftovers(points, cluster(points))
    _, numbers, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[numbers]


def cluster(points: Array) -> Array:
    """Steps 1 to 4, for two or more unit vectors: each one's group, or -1 if it is left over."""
    groups = np.full(len(points), -1)
    remaining = np.ones(len(points), bool)
    graph = neighbour_graph(points, remaining)
    limits = Thresholds.derive(graph.weights, len(points))
    idle = 0
    for _ in range(MOST_LOOPS):
        components = segment_graph(
            graph.ends, graph.weights, len(points), limits.scale, limits.size
        )
        accepted = qualifies(graph, components, limits)[components]
        groups[accepted] = components[accepted]
        remaining &= ~accepted
        idle = 0 if accepted.any() else idle + 1
        if remaining.sum() < limits.size or idle == IDLE_LOOPS:  # T3
            break
        graph = reduce_short_edges(graph.among(remaining), components, limits.short)
        graph = graph.extended(neighbour_graph(points, remaining))
    # A large group that never got tight enough is still better than scattering its members.
    loose = remaining & (np.bincount(components)[components] >= limits.size)
    return np.where(loose, components, groups)


def neighbour_graph(points: Array, vertices: Array) -> Graph:
    """Step 1: edges from each of a mask of vertices to its nearest among them."""
    members = np.flatnonzero(vertices)
    cosines, nearest = _nearest(points[members])
    sources = np.repeat(members, nearest.shape[1])
    ends = np.sort(np.column_stack([sources, members[nearest.ravel()]]))
    proper = ends[:, 0] != ends[:, 1]
    both_ways = Graph(ends[proper], arc_distances(cosines.ravel()[proper]))
    return Graph(ends[:0], both_ways.weights[:0]).extended(both_ways)


def qualifies(graph: Graph, components: Array, limits: Thresholds) -> Array:
    """T1, by component number: whether its edges are short and alike, and it is large enough."""
    first, second = components[graph.ends].T
    owners, weights = first[first == second], graph.weights[first == second].astype(np.float64)
    counts = np.maximum(np.bincount(owners, minlength=len(components)), 1)
    means = np.bincount(owners, weights, len(components)) / counts
    variances = np.bincount(owners, (weights - means[owners]) ** 2, len(components)) / counts
    large = np.bincount(components, minlength=len(components)) >= limits.size
    return np.asarray(large & (means <= limits.mean) & (np.sqrt(variances) <= limits.deviation))


def reduce_short_edges(graph: Graph, components: Array, short: float) -> Graph:
    """T2 and F: the short edges within each component become much shorter."""
    first, second = components[graph.ends].T
    reduced = (first == second) & (graph.weights <= short)
    return Graph(graph.ends, np.where(reduced, REDUCTION * graph.weights, graph.weights))


def _smallest_group(vertices: int) -> int:
    """Grows with the collection, so that there are at most a few hundred groups."""
    return max(2, round(np.sqrt(vertices) / 2))


def _averaged_with_neighbours(vectors: Array, rng: np.random.Generator) -> Array:
    sample = vectors[rng.permutation(len(vectors))[:ROWS_FOR_AXES]]
    points = unit(vectors @ principal_axes(sample, DIMENSIONS).T)
    _, nearest = _nearest(points)
    for _ in range(AVERAGING_ROUNDS):
        points = unit(points[nearest].mean(axis=1))
    return points


def _nearest(points: Array) -> tuple[Array, Array]:
    """The cosines and numbers of each point's nearest, itself usually first."""
    count = min(1 + min(NEIGHBOURS, _smallest_group(len(points))), len(points))
    cosines, numbers = faiss.knn(points, points, count, faiss.METRIC_INNER_PRODUCT)
    return cosines, numbers


def _place_leftovers(points: Array, groups: Array) -> Array:
    """A vertex that no group took joins the one whose centre is nearest."""
    numbers = np.unique(groups[groups >= 0])
    if not len(numbers):
        return np.zeros_like(groups)
    centres = unit(np.array([points[groups == number].mean(axis=0) for number in numbers]))
    return np.where(groups >= 0, groups, numbers[(points @ centres.T).argmax(axis=1)])
