"""Learning from labels that may be few, or cover only some kinds of picture.

A network picks one of its groups for anything. So pictures that lie apart from every labelled one
are taught as a group of their own, and a query is also measured against the labelled pictures.
"""

from dataclasses import replace

import faiss
import numpy as np

from lookalike.api.names import Preset
from lookalike.compute.arrays import Array
from lookalike.index.rows import Index
from lookalike.retrieval.look.space import Space
from lookalike.retrieval.objects.grouping import UNLABELLED, Examples, Grouping, learn_grouping

# An unlabelled picture with a labelled one among this many nearest may well deserve that label.
# In a small collection it is a twentieth of the pictures.
NEIGHBOURS, NEIGHBOURS_SHARE = 10, 0.05
MOST_EXAMPLES = 2000
# The share of pictures whose nearest neighbour is further away than `Examples.usual`.
LONELY_SHARE = 0.1


def learn_labels(
    index: Index, slots: Array, names: Array, space: Space, preset: Preset, rng: np.random.Generator
) -> Grouping:
    """From slots of which at least one has a label. The others' name is UNLABELLED."""
    vectors, labelled = space.at(index, slots), names != UNLABELLED
    count = int(np.clip(NEIGHBOURS_SHARE * len(slots), 1, NEIGHBOURS))
    taught = labelled.copy()
    if not labelled.all():
        neighbours = _nearest(vectors[~labelled], vectors, 1 + count)[1]
        taught[~labelled] = ~labelled[neighbours].any(axis=1)
    grouping = learn_grouping(index, slots[taught], names[taught], space, preset, rng)
    if len(slots) <= NEIGHBOURS:
        return grouping
    # Labels take turns, so that each has its examples, however rare it is.
    members = rng.permutation(np.flatnonzero(labelled))
    members = members[np.argsort(names[members], kind="stable")]
    turns = np.arange(len(members)) - np.searchsorted(names[members], names[members])
    chosen = members[np.argsort(turns, kind="stable")[:MOST_EXAMPLES]]
    pool = np.union1d(chosen, np.flatnonzero(~labelled)[:MOST_EXAMPLES])
    usual = np.quantile(_nearest(vectors[pool], vectors[pool], 2)[0][:, 1], LONELY_SHARE)
    codes = np.rint(127 * vectors[chosen]).astype(np.int8)
    return replace(grouping, examples=Examples(codes, float(usual)))


def _nearest(queries: Array, vectors: Array, count: int) -> tuple[Array, Array]:
    cosines, numbers = faiss.knn(
        queries, vectors, min(count, len(vectors)), faiss.METRIC_INNER_PRODUCT
    )
    return cosines, numbers
