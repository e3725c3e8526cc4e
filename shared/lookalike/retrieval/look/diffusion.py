"""Diffusion over a shortlist's neighbour graph (Zhou et al., 2003; Iscen et al., 2017).

Pictures of one kind form a chain of neighbours, of which only one end may resemble the query.
Letting the best results' scores flow along that chain finds the other end.
"""

import numpy as np

from lookalike.compute.arrays import Array

# On corel11 and wang, precision at 20 stays within 0.01 from 8 to 30 neighbours, from 5 to 25 seeds
# and from a retention of 0.7 to one of 0.99.
NEIGHBOURS = 12
SEEDS = 5
RETENTION = 0.9
STEPS = 15


def diffuse(vectors: Array, cosines: Array) -> Array:
    """What flows to each of some unit vectors from its neighbours, scaled so that the most is 1.

    `cosines` are the vectors' cosines with the query, highest first.
    """
    graph = _neighbour_graph(vectors)
    seeds = np.zeros_like(cosines)
    seeds[:SEEDS] = _closeness(cosines[:SEEDS])
    inflow = np.zeros_like(cosines)
    for _ in range(STEPS):
        inflow = graph @ (seeds + RETENTION * inflow)
    return np.asarray(inflow / max(inflow.max(), 1e-12))


def _neighbour_graph(vectors: Array) -> Array:
    """Symmetric edge weights, divided by the roots of both ends' degrees."""
    weights = _closeness(vectors @ vectors.T)
    np.fill_diagonal(weights, 0)
    rank = max(0, len(vectors) - NEIGHBOURS)
    weights *= weights >= np.partition(weights, rank, axis=1)[:, [rank]]
    weights = weights + weights.T
    roots = np.sqrt(np.maximum(weights.sum(axis=1), 1e-12))
    return np.asarray(weights / np.outer(roots, roots))


def _closeness(cosines: Array) -> Array:
    positive = np.maximum(cosines, 0)
    return np.asarray(positive * positive * positive)
