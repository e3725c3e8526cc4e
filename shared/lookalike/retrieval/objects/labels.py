"""Learning from labels that may be few, or cover only some kinds of picture.

A network picks one of its groups for anything. So pictures that lie apart from every labelled one
are learned as a group of their own, and a query is also measured against the labelled pictures.
"""

from dataclasses import replace

import numpy as np
from faiss import METRIC_INNER_PRODUCT, knn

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
OUTLIER_SHARE = 0.1


def learn_labels(
    index: Index, slots: Array, names: Array, space: Space, preset: Preset, rng: np.random.Generator
) -> Grouping:
    """From slots of which at least one has a label. The others' name is UNLABELLED."""
    vectors, labelled = space.at(index, slots), names != UNLABELLED
    count = int(np.clip(NEIGHBOURS_SHARE * len(slots), 1, NEIGHBOURS))
    used = labelled.copy()
    if not labelled.all():
        _, neighbours = knn(vectors[~labelled], vectors, 1 + count, METRIC_INNER_PRODUCT)
        used[~labelled] = ~labelled[neighbours].any(axis=1)
    grouping = learn_grouping(index, slots[used], names[used], space, preset, rng)
    if len(slots) <= NEIGHBOURS:
        return grouping
    # Labels take turns, so that each has its examples, however rare it is.
    members = rng.permutation(np.flatnonzero(labelled))
    members = members[np.argsort(names[members], kind="stable")]
    turns = np.arange(len(members)) - np.searchsorted(names[members], names[members])
    chosen = members[np.argsort(turns, kind="stable")[:MOST_EXAMPLES]]
    pool = np.union1d(chosen, np.flatnonzero(~labelled)[:MOST_EXAMPLES])
    cosines, _ = knn(vectors[pool], vectors[pool], 2, METRIC_INNER_PRODUCT)
    usual = np.quantile(cosines[:, 1], OUTLIER_SHARE)
    codes = np.rint(127 * vectors[chosen]).astype(np.int8)
    return replace(grouping, examples=Examples(codes, float(usual)))
