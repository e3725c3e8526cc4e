"""Groups of copies, from the pairs that a scan has found."""

from collections import defaultdict
from collections.abc import Sequence

from lookalike.storage.scans.history import FoundGroup, Link


def linked_groups(links: Sequence[Link]) -> list[FoundGroup]:
    """Join the pairs that share a picture. Each picture has the score of its best link."""
    from scipy.cluster.hierarchy import DisjointSet  # It would slow the gateway's start.

    joined, best, starting_at = DisjointSet(), dict[int, float](), defaultdict(list)
    for link in links:
        entry, copy, score = link
        for each in (entry, copy):
            joined.add(each)
            best[each] = max(score, best.get(each, 0))
        joined.merge(entry, copy)
        starting_at[entry].append(link)
    return [
        FoundGroup(
            first=first,
            turns=dict.fromkeys(rest, 0),
            scores={each: best[each] for each in rest},
            links=[link for each in (first, *rest) for link in starting_at[each]],
        )
        for first, *rest in sorted(map(sorted, joined.subsets()))
    ]
