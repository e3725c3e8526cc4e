"""One list for each query, however much of it is asked for.

Asked for more, a ranker looks further, and may then order its first results otherwise. So the
list is made in rounds of fixed depths. A round only adds to the end of what the earlier ones
found, and a limit only decides how many rounds are run.
"""

from collections.abc import Callable
from dataclasses import replace

from lookalike.index.shards import Shards
from lookalike.retrieval.hits import Hit, collapse
from lookalike.retrieval.ranking import Options, Ranking
from lookalike.schemas import MAX_RESULTS

# The first is the default limit. Each is a few times the one before, so that all the earlier
# rounds together cost less than the last.
DEPTHS = (20, 60, 200, MAX_RESULTS)


def in_rounds(
    shards: Shards,
    rank: Callable[[Options], Ranking],
    options: Options,
    *,
    min_score: float = 0,
    settle: Callable[[list[Hit]], tuple[list[Hit], bool]] = lambda hits: (hits, False),
) -> Ranking:
    """At least the first `options.limit` of the list, or all of it down to `min_score`.

    `settle` gives each round's new hits their final scores and order, and says if time ran out.
    """
    hits, wanted, truncated = list[Hit](), options.limit, False
    for depth in DEPTHS:
        ranking = rank(replace(options, limit=depth))
        added, late = settle(collapse(shards, [*hits, *ranking.hits], depth)[len(hits) :])
        for hit in added:
            hits.append(replace(hit, score=min(hit.score, hits[-1].score)) if hits else hit)
        truncated |= ranking.truncated or late
        if len(hits) >= wanted or len(hits) < depth or round(hits[-1].score, 6) < min_score:
            break
        # Once a result is no match, no later round may put a match after it.
        options = replace(options, matches=ranking.matches)
    return replace(ranking, hits=hits, truncated=truncated)
