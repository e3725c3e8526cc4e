from dataclasses import dataclass, replace

import numpy as np
import pytest

from lookalike.compute import arrays
from lookalike.index.rows import Index
from lookalike.index.shards import Shard
from lookalike.learning.network import Classifier, train_network
from lookalike.learning.projection import Projection
from lookalike.learning.vectors import unit
from lookalike.retrieval.labels.classifier import learn_classifier
from lookalike.retrieval.look.space import LOOK
from lookalike.retrieval.model import Model
from lookalike.retrieval.objects.grouping import UNLABELLED, Grouping, learn_grouping, place
from lookalike.retrieval.objects.labels import learn_labels
from lookalike.retrieval.objects.table import ObjectTable
from lookalike.retrieval.query import QueryPicture
from lookalike.retrieval.ranking import Corpus, Options
from lookalike.retrieval.search import MODES
from tests.kinds import KINDS, SIDE, Seen, index_of, learn, thing
from tests.pictures import scene

EACH = 8
NAMES = np.repeat(KINDS, EACH)
ALL = np.arange(len(NAMES))


@dataclass(frozen=True)
class Collection:
    pictures: list[Seen]
    projection: Projection
    index: Index
    grouping: Grouping | None = None
    discovered: Grouping | None = None

    def taught(self, slots, names, preset="default") -> "Collection":
        rng = np.random.default_rng(0)
        grouping = learn_grouping(self.index, slots, np.array(names), LOOK, preset, rng)
        return replace(self, grouping=grouping)

    def labelled(self, slots, names=NAMES, preset="default") -> "Collection":
        """With labels on these pictures alone, and the true kinds as its discovered groups."""
        names, rng = np.where(np.isin(ALL, slots), names, UNLABELLED), np.random.default_rng(0)
        vectors = LOOK.at(self.index, ALL)
        rest = vectors[names == UNLABELLED]
        classifier = learn_classifier(vectors[slots], names[slots], rest, LOOK, None, rng)
        grouping = learn_labels(self.index, ALL, names, classifier, preset, rng)
        return replace(self, grouping=grouping, discovered=self.grouping)

    def search(self, seen, chosen=None, limit=EACH, allowed=None, mode=None, groups="labels"):
        index, both = self.index, {"labels": self.grouping, "discovered": self.discovered}
        groupings = {kind: grouping for kind, grouping in both.items() if grouping}
        allowed = index.alive if allowed is None else allowed
        shard = Shard(
            index, allowed, None, lambda kind, slots: place(index, both[kind], slots, None)
        )
        query = QueryPicture(None, None)
        query.objects, query.look = seen.objects, self.projection.project(seen.look)
        options = Options(limit, groups=groups, object=chosen)
        corpus = Corpus(shard, Model(None, None, groupings), None)
        return MODES[mode or "objects"].search(corpus, query, options)


def collect(preset) -> Collection:
    pictures = [Seen.of(thing(name, seed), preset) for seed, name in enumerate(NAMES)]
    projection = learn(pictures)
    return Collection(pictures, projection, index_of(pictures, projection)).taught(
        ALL, NAMES, preset
    )


@pytest.fixture(scope="module")
def things() -> Collection:
    return collect("default")


def kinds_of(ranking) -> list[str]:
    return [NAMES[hit.row] for hit in ranking.hits]


@pytest.mark.parametrize("chosen", [0, None], ids=["one object", "all objects"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_new_picture_finds_its_group(things, kind, chosen):
    ranking = things.search(Seen.of(thing(kind, 100)), chosen)
    assert (ranking.group.name, kinds_of(ranking)) == (kind, [kind] * EACH)
    assert 0.8 < ranking.group.confidence <= 1


def test_choosing_another_object_of_the_same_picture_changes_the_answer(things):
    # Two of the three things are dots, so the picture as a whole speaks against the rings.
    both = Seen.of(np.hstack([thing("dots", 100), thing("rings", 100), thing("dots", 101)]))
    for number, kind in enumerate(["dots", "rings"]):
        ranking = things.search(both, both.objects.at((number * SIDE + 25, 25, 62, 62)))
        assert (ranking.group.name, kinds_of(ranking)) == (kind, [kind] * EACH)
    assert things.search(both).group.name == "dots"


def test_a_result_names_its_closest_object_and_has_its_outline(things):
    objects = things.pictures[9].objects
    for number in range(len(objects)):
        (hit,) = replace(things, grouping=None).search(things.pictures[9], number, limit=1).hits
        assert (hit.row, hit.object, hit.score) == (9, number, pytest.approx(1, abs=0.002))
        assert hit.outline == pytest.approx(objects.outline(number), abs=0.5)


@pytest.mark.parametrize("chosen", [0, None], ids=["one object", "all objects"])
def test_the_next_likeliest_groups_fill_the_list_with_falling_scores(things, chosen):
    ranking = things.search(Seen.of(thing("rings", 100)), chosen, limit=100)
    kinds, scores = kinds_of(ranking), [hit.score for hit in ranking.hits]
    assert sorted(hit.row for hit in ranking.hits) == ALL.tolist()
    assert kinds[0] == "rings"
    assert kinds == np.repeat(kinds[::EACH], EACH).tolist()
    assert scores == sorted(scores, reverse=True)


def test_a_filter_applies_before_the_group_is_chosen(things):
    query = Seen.of(thing("rings", 100))
    assert kinds_of(things.search(query, allowed=NAMES == "dots")) == ["dots"] * EACH
    assert things.search(query, allowed=NAMES == "none").hits == []


def test_unlabelled_pictures_are_placed_by_the_networks(things):
    grouping = things.taught(ALL[::-3], NAMES[::-3]).grouping
    assert (grouping.names[place(things.index, grouping, ALL, None)] == NAMES).all()


def test_a_current_label_overrules_the_networks(things):
    known = np.full(len(NAMES), -1)
    known[0] = things.grouping.names.tolist().index("rings")
    placed = things.grouping.names[place(things.index, things.grouping, ALL, known)]
    assert placed.tolist() == ["rings", *NAMES[1:]]


def test_a_new_grouping_does_not_reuse_the_places_of_the_old(things):
    unknown = np.full(len(NAMES), -1)
    place(things.index, things.grouping, ALL, unknown)
    shifted = things.taught(ALL, np.roll(NAMES, EACH)).grouping
    assert (shifted.names[place(things.index, shifted, ALL, unknown)] == np.roll(NAMES, EACH)).all()


def test_accuracy_is_that_of_pictures_which_were_held_out(things):
    assert things.grouping.accuracy == 1
    meaningless = things.taught(ALL, (ALL % 4).astype(str)).grouping
    assert meaningless.accuracy < 0.7


@pytest.mark.parametrize("slots", [ALL[:1], ALL[:EACH]], ids=["one picture", "eight"])
def test_one_label_is_always_the_answer(things, slots):
    single = things.taught(slots, NAMES[slots])
    ranking = single.search(Seen.of(thing("rings", 100)), 0)
    assert (ranking.group.name, ranking.group.confidence, single.grouping.accuracy) == (
        "dots",
        1,
        None,
    )
    assert kinds_of(ranking)[:4] == ["rings"] * 4


@pytest.mark.parametrize("labels", [2, 3])
def test_one_picture_a_label_is_enough_to_learn_from(things, labels):
    sparse = things.taught(ALL[::EACH][:labels], KINDS[:labels])
    assert sparse.grouping.accuracy is None
    for kind in KINDS[:labels]:
        assert sparse.search(Seen.of(thing(kind, 100))).group.name == kind


def found(ranking):
    return [(hit.row, hit.score) for hit in ranking.hits]


@pytest.mark.parametrize("slots", [ALL[:1], ALL[:2], ALL[:EACH]], ids=["one", "two", "one kind"])
@pytest.mark.parametrize("mode", ["objects", "similar"])
def test_labels_on_one_kind_leave_the_other_kinds_alone(things, slots, mode):
    partly, bare = (
        things.labelled(slots),
        replace(things, grouping=None, discovered=things.grouping),
    )
    for kind in KINDS[1:]:
        query = Seen.of(thing(kind, 100))
        ranking = partly.search(query, mode=mode)
        assert found(ranking) == found(bare.search(query, mode=mode, groups="discovered"))
        assert ranking.kind == "discovered"


@pytest.mark.parametrize("chosen", [0, None], ids=["one object", "all objects"])
@pytest.mark.parametrize("each", [1, 3])
def test_a_few_labels_among_unlabelled_pictures_name_new_ones(things, each, chosen):
    few = things.labelled(ALL[each > ALL % EACH])
    for kind in KINDS:
        ranking = few.search(Seen.of(thing(kind, 100)), chosen)
        assert (ranking.kind, ranking.group.name) == ("labels", kind)
        assert kinds_of(ranking) == [kind] * EACH


def test_a_stored_picture_does_not_confirm_its_wrong_label(things):
    wrong = things.labelled(ALL, np.where(ALL == 0, "rings", NAMES))
    assert wrong.search(things.pictures[0]).group.name == "dots"


def test_the_one_labelled_kind_is_named_and_the_discovered_groups_fill_its_list(things):
    ranking = things.labelled(ALL[:EACH]).search(Seen.of(thing("dots", 100)), limit=100)
    assert (ranking.kind, ranking.group.name) == ("labels", "dots")
    assert kinds_of(ranking)[:EACH] == ["dots"] * EACH
    assert sorted(hit.row for hit in ranking.hits) == ALL.tolist()


def test_a_stranger_gets_no_label_with_confidence_though_every_picture_has_one(things):
    whole = things.labelled(ALL)
    assert whole.search(Seen.of(np.asarray(scene(1, (SIDE, SIDE))))).group.confidence < 0.3
    assert whole.search(Seen.of(thing("rings", 100))).group.confidence > 0.7


def test_labels_that_do_not_show_in_the_pictures_change_nothing(things, monkeypatch):
    monkeypatch.setattr("lookalike.retrieval.objects.grouping.FEWEST_TRIALS", 5)
    # Each label has one picture of each kind.
    sold = things.labelled(ALL, (ALL % EACH).astype(str))
    assert (things.grouping.skill, sold.grouping.visible) == (1, False)
    bare, query = replace(sold, grouping=None), Seen.of(thing("rings", 100))
    for mode in ("objects", "similar"):
        assert found(sold.search(query, mode=mode)) == found(
            bare.search(query, mode=mode, groups="discovered")
        )


def test_a_stored_grouping_gives_the_same_probabilities(things):
    seen = things.pictures[0]
    query = seen.objects, things.projection.project(seen.look)
    stored = arrays.load(Grouping, arrays.dump(things.grouping))
    assert (stored.judge(*query).probabilities == things.grouping.judge(*query).probabilities).all()
    assert stored.accuracy == things.grouping.accuracy


def test_the_paper_preset_searches_by_mean_sift_alone():
    plain = collect("paper")
    plain = plain.labelled(ALL, preset="paper")
    assert plain.grouping.classifier
    assert not plain.grouping.sees_wholes
    query = Seen.of(thing("checks", 100), "paper")
    ranking = plain.search(query)
    assert ranking.group.name == "checks"
    for hit in ranking.hits:
        cosine = (
            unit(plain.pictures[hit.row].objects.vectors) @ unit(query.objects.vectors).T
        ).max()
        assert hit.score == pytest.approx(1 - np.arccos(cosine) / (np.pi / 2), abs=0.005)


def test_under_the_paper_preset_most_objects_outvote_one_that_is_sure():
    passing = Classifier(np.eye(2), np.zeros(2), 20 * np.eye(2), np.zeros(2))
    grouping = Grouping(np.array(["a", "b"]), ALL[:0], ALL[:0], passing)
    objects = ObjectTable(unit(np.array([[1, 0], [1, 1.02], [1, 1.02]])), np.ones(3), np.array([3]))
    assert grouping.judge_pictures(objects, np.zeros((1, 1)))[0] == pytest.approx(
        [1 / 3, 2 / 3], 0.02
    )


def test_a_network_learns_what_no_straight_line_separates_far_from_the_origin():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(600, 2)).astype(np.float32)
    targets = (points.prod(axis=1) > 0).astype(int)
    network = train_network(points[:400] + 500, targets[:400], np.ones(400), 2, rng)
    assert np.mean(network.probabilities(points[400:] + 500).argmax(axis=1) == targets[400:]) > 0.9
