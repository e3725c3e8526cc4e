import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lookalike.learning import graph_clustering
from lookalike.learning.graph_clustering import (
    Graph,
    Thresholds,
    cluster,
    discover_groups,
    neighbour_graph,
    qualifies,
    reduce_short_edges,
)
from lookalike.learning.vectors import unit
from lookalike.vision.graphs import segment_graph


def chain(*weights: float) -> Graph:
    starts = np.arange(len(weights))
    return Graph(np.column_stack([starts, starts + 1]), np.array(weights))


def blobs(sizes, spreads, rng, length=48):
    kinds = np.repeat(np.arange(len(sizes)), sizes)
    noise = unit(rng.normal(size=(len(kinds), length))) * np.array(spreads)[kinds, None]
    return unit(unit(rng.normal(size=(len(sizes), length)))[kinds] + noise), kinds


@settings(max_examples=80, deadline=None, derandomize=True)
@given(
    sizes=st.lists(st.integers(1, 40), min_size=1, max_size=6),
    spread=st.sampled_from([0, 1e-6, 0.1, 1, 100]),
    length=st.integers(1, 40),
    seed=st.integers(0, 999),
)
def test_clustering_ends_and_gives_every_vertex_exactly_one_group(sizes, spread, length, seed):
    rng = np.random.default_rng(seed)
    vectors, _ = blobs(sizes, [spread] * len(sizes), rng, length)
    groups = discover_groups(vectors, rng)
    assert groups.shape == (len(vectors),)
    members = np.bincount(groups)
    assert members.min() > 0
    assert (np.diff(members) <= 0).all()


@pytest.mark.parametrize("sizes", [(5, 5), (60, 40, 25), (300, 200, 100, 50)])
def test_no_group_mixes_kinds_and_few_are_needed(sizes):
    rng = np.random.default_rng(0)
    vectors, kinds = blobs(sizes, np.linspace(0.4, 0.9, len(sizes)), rng)
    groups = discover_groups(vectors, rng)
    assert len(set(zip(groups, kinds, strict=True))) == groups.max() + 1
    assert groups.max() < 3 * len(sizes)


@pytest.mark.parametrize("count", [1, 2, 30])
def test_copies_of_one_picture_are_one_group(count):
    vectors = unit(np.ones((count, 8)))
    assert not discover_groups(vectors, np.random.default_rng(0)).any()


def test_edges_join_only_the_remaining_vertices_and_weigh_their_angle():
    angles = np.array([0, 0.1, 0.3, 0.7])
    points = np.float32([np.cos(angles), np.sin(angles)]).T.copy()
    graph = neighbour_graph(points, np.array([True, False, True, True]))
    assert graph.ends.tolist() == [[0, 2], [0, 3], [2, 3]]
    assert graph.weights == pytest.approx([0.3, 0.7, 0.4], abs=1e-5)


def components(*weights, smallest):
    graph = chain(*weights)
    return segment_graph(graph.ends, graph.weights, len(weights) + 1, 3, smallest).tolist()


def test_segmentation_cuts_an_edge_that_is_heavy_for_its_sides():
    assert components(1, 1, 3, 1, 1, smallest=1) == [0, 0, 0, 3, 3, 3]
    assert components(3, 3, 3, 3, 3, smallest=1) == [0] * 6


def test_a_component_that_is_too_small_joins_along_its_lightest_edge():
    assert components(1, 1, 9, 7, 1, 1, smallest=2) == [0, 0, 0, 3, 3, 3, 3]


@pytest.mark.parametrize(
    ("weights", "accepted"),
    [((1, 1, 1), True), ((3, 3, 3), False), ((0.1, 0.1, 3), False), ((1,), False)],
    ids=["tight", "loose", "uneven", "small"],
)
def test_t1_asks_for_short_even_edges_and_enough_vertices(weights, accepted):
    limits = Thresholds(scale=1, mean=2, deviation=0.5, size=3, short=1)
    assert qualifies(chain(*weights), np.zeros(len(weights) + 1, int), limits)[0] == accepted


def test_f_leaves_a_tenth_of_the_short_edges_inside_a_component():
    reduced = reduce_short_edges(chain(1, 5, 1, 2), np.array([0, 0, 0, 3, 3]), short=2)
    assert reduced.weights == pytest.approx([0.1, 5, 1, 0.2])


def test_a_later_loop_accepts_a_group_that_the_first_found_too_loose(monkeypatch):
    accepted = []

    def recording(graph, components, limits):
        verdicts = qualifies(graph, components, limits)
        accepted.append(int(verdicts[components].sum()))
        return verdicts

    monkeypatch.setattr(graph_clustering, "qualifies", recording)
    vectors, _ = blobs((200, 30, 40), (0.3, 0.5, 0.9), np.random.default_rng(0))
    cluster(vectors)
    assert accepted[:2] == [200, 30]


def test_t3_stops_a_loop_that_accepts_nothing(monkeypatch):
    loops = []

    def refusing(graph, components, limits):
        loops.append(1)
        return np.zeros(len(components), bool)

    monkeypatch.setattr(graph_clustering, "qualifies", refusing)
    rng = np.random.default_rng(0)
    groups = discover_groups(blobs((30, 30), (0.3, 0.3), rng)[0], rng)
    assert len(loops) == graph_clustering.IDLE_LOOPS
    assert not set(groups[:30]) & set(groups[30:])
