"""A limit only cuts the list, even of a ranker whose order depends on how much it is asked for."""

import random
from itertools import pairwise

from lookalike.index.rows import entry_of
from lookalike.retrieval.hits import Hit
from lookalike.retrieval.ranking import Options, Ranking
from lookalike.retrieval.rounds import in_rounds


class Files:
    owners = staticmethod(entry_of)


def listed(limit, among=5000, **options):
    depths = []

    def fickle(asked):
        depths.append(asked.limit)
        rng = random.Random(asked.limit)
        hits = [Hit(row, 1 - row / 5000 - rng.random() / 50) for row in range(among)]
        return Ranking(sorted(hits, key=lambda hit: -hit.score)[: asked.limit])

    return in_rounds(Files(), fickle, Options(limit), **options).hits[:limit], depths


def test_every_limit_gives_the_start_of_one_falling_list():
    whole, _ = listed(1000)
    assert len({hit.row for hit in whole}) == 1000
    assert all(first.score >= second.score for first, second in pairwise(whole))
    for limit in (1, 20, 21, 50, 200, 201):
        assert listed(limit)[0] == whole[:limit]


def test_no_round_is_run_that_could_add_nothing():
    assert listed(20)[1] == [20]
    assert listed(1000, among=30)[1] == [20, 60]
    assert listed(1000, min_score=0.999)[1] == [20]


def test_results_that_a_later_round_no_longer_finds_push_out_no_others():
    def shrinking(asked):
        rows = range(62) if asked.limit == 20 else range(3, 62)
        return Ranking([Hit(row, 1 - row / 100) for row in rows][: asked.limit])

    hits = in_rounds(Files(), shrinking, Options(1000)).hits
    assert [hit.row for hit in hits] == list(range(62))
