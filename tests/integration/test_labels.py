"""Labelling one collection from two examples a kind. Each test builds on the one before."""

import csv
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from lookalike import LookalikeError
from tests.api import eventually
from tests.kinds import KINDS, SIDE, thing
from tests.pictures import encode, scene

NAME = "to-label"
PIXELS = {f"{kind}/{seed}.png": thing(kind, seed) for kind in KINDS for seed in range(8)}
EXAMPLES = [f"{kind}/{seed}.png" for kind in KINDS for seed in range(2)]
REST = sorted(PIXELS.keys() - EXAMPLES)
PIXELS["stranger.png"] = cv2.GaussianBlur(np.asarray(scene(1, (SIDE, SIDE))), (0, 0), 3)


def kind_of(image_id):
    return image_id.partition("/")[0]


def refusal(call, *arguments, **options):
    with pytest.raises(LookalikeError) as caught:
        call(*arguments, **options)
    return caught.value.code


def by_model(client, collection=NAME):
    return {
        each.id: each.label for each in client.images(collection, filter={"label_source": "model"})
    }


@pytest.fixture(scope="module", autouse=True)
def pictures(client):
    client.configure(NAME, embedding_model="none")
    client.add(NAME, PIXELS.items())
    client.wait_until_idle(NAME)


def test_with_no_labels_and_no_model_it_says_what_is_missing(client):
    assert refusal(client.classify, NAME, id=REST[0]) == "no_labels"
    assert refusal(client.start_review, NAME, "mislabelled") == "no_labels"
    assert refusal(client.classify, NAME, id=REST[0], classes=["a", "b"]) == "no_embedding_model"
    assert refusal(client.start_review, NAME, "unlabelled", classes=["a"]) == "no_embedding_model"
    assert refusal(client.apply_review, NAME, "unlabelled") == "review_not_found"


def test_a_sample_has_each_kind_and_keeps_to_its_filter(client):
    sample = client.sample(NAME, 4)
    assert {kind_of(each.id) for each in sample} >= set(KINDS)
    assert sum(each.stands_for for each in sample) == len(PIXELS)
    assert [each.id for each in client.sample(NAME, 9, filter={"id": REST[0]})] == REST[:1]


def test_the_stranger_is_the_first_outlier_and_the_only_blurred_picture(client):
    client.start_review(NAME, "outliers")
    first = next(client.review(NAME, "outliers"))
    assert (first.id, first.suggested) == ("stranger.png", None)
    blurred = {"quality.sharpness": {"lte": first.image.signals["quality.sharpness"]}}
    assert [each.id for each in client.images(NAME, filter=blurred)] == ["stranger.png"]


def test_two_examples_a_kind_classify_new_pictures(client, stack, tmp_path):
    client.add(NAME, manifest={each: {"label": kind_of(each)} for each in EXAMPLES})
    client.wait_until_idle(NAME)
    for kind in KINDS:
        answer = client.classify(NAME, thing(kind, 100))
        assert (answer.label, len(answer.others)) == (kind, 2)
    assert client.classify(NAME, id="stranger.png").label is None
    narrowed = client.classify(NAME, thing("dots", 100), classes=["rings", "checks"])
    assert (narrowed.label, {each.label for each in narrowed.others}) == (None, {"rings", "checks"})
    (tmp_path / "a.png").write_bytes(encode(Image.fromarray(thing("rings", 100)), "PNG"))
    (tmp_path / "b.png").write_bytes(b"no picture")
    done = stack.cli("classify", NAME, tmp_path / "a.png", tmp_path / "b.png", "--csv", check=False)
    rows = list(csv.DictReader(done.stdout.splitlines()))
    assert [(row["label"], bool(row["error"])) for row in rows] == [("rings", False), ("", True)]
    assert done.returncode == 1


def test_suggestions_are_applied_but_over_no_edit_and_can_be_undone(client):
    stale = client.start_review(NAME, "unlabelled", filter={"id": REST[0]})
    assert [each.id for each in client.review(NAME, "unlabelled")] == REST[:1]
    client.start_review(NAME, "unlabelled")
    assert refusal(client.apply_review, NAME, "unlabelled", review=stale.id) == "review_not_found"
    items = list(client.review(NAME, "unlabelled"))
    assert {each.id: each.suggested for each in items} == {each: kind_of(each) for each in REST}
    assert items == sorted(items, key=lambda each: -each.confidence)
    corrected, declined, erased, *others = REST
    client.update(NAME, corrected, label="rings")
    client.update(NAME, declined, label=None)
    client.remove(NAME, erased)
    summary = client.review_summary(NAME, "unlabelled")
    assert {each.name: each.images for each in summary.suggestions} == {
        "dots": 6,
        "rings": 6,
        "checks": 3,
    }
    assert client.review_summary(NAME, "unlabelled", suggested="checks").total == 3
    job = client.apply_review(NAME, "unlabelled", min_confidence=0)
    assert (job.counts.updated, job.counts.skipped) == (len(others), 2)
    assert by_model(client) == {each: kind_of(each) for each in others}
    assert not list(client.review(NAME, "unlabelled"))
    client.undo(job)
    assert sum(each.images for each in client.labels(NAME)) == len(EXAMPLES) + 1
    chosen = client.apply_review(NAME, "unlabelled", [others[0], "stranger.png"])
    assert (chosen.counts.skipped, list(by_model(client))) == (1, others[:1])


def test_a_wrong_label_is_found_and_the_command_mends_it(client, stack):
    wrong = REST[0]
    client.add(NAME, manifest={each: {"label": kind_of(each)} for each in REST[6:]})
    client.wait_until_idle(NAME)
    assert client.classify(NAME, id=wrong).label == "checks"
    (item,) = json.loads(stack.cli("review", NAME, "mislabelled", "--json").stdout)
    assert (item["id"], item["label"], item["suggested"]) == (wrong, "rings", "checks")
    done = stack.cli("review", NAME, "mislabelled", "--apply", "--id", wrong)
    assert done.stdout.splitlines()[1].split() == ["rings", "checks", "1"]
    assert by_model(client) == {wrong: "checks", REST[3]: "checks"}


def test_a_models_label_teaches_nothing_until_a_person_confirms_it(client):
    client.add(NAME, manifest={"stranger.png": {"label": "scene", "label_source": "model"}})
    client.wait_until_idle(NAME)
    assert client.classify(NAME, PIXELS["stranger.png"]).label is None
    assert client.update(NAME, "stranger.png", label="scene").label_source is None
    eventually(lambda: client.classify(NAME, PIXELS["stranger.png"]).label == "scene")


def test_an_example_counts_at_once_however_many_labels_a_model_gave(client, collection):
    client.configure(collection, embedding_model="none")
    given = {each: {"label": "known", "label_source": "model"} for each in REST}
    given |= {"dots/0.png": {"label": "known"}, "checks/0.png": {"label": "other"}}
    client.add(collection, ((each, PIXELS[each]) for each in given), manifest=given)
    client.wait_until_idle(collection)
    # The new example is added, and then replaced.
    for kind in ("rings", "dots"):
        client.add(collection, [("new", thing(kind, 50))], manifest={"new": {"label": "known"}})
        client.wait_until_idle(collection)
        is_known = client.classify(collection, thing("rings", 50)).label == "known"
        assert is_known == (kind == "rings")


def test_the_source_survives_the_bin_and_an_export(client, collection, tmp_path):
    before = by_model(client)
    client.undo(client.move_to_bin(NAME, list(before)))
    assert by_model(client) == before
    client.export(NAME, tmp_path, filter={"label": "checks"})
    client.add(collection, tmp_path)
    assert by_model(client, collection) == before
    assert not any(each.metadata for each in client.images(collection))
    # That collection has a model, so it takes names that are no labels.
    client.wait_until_idle(collection)
    answer = client.classify(collection, id=REST[0], classes=["a fox", "checks"])
    assert {answer.label, *(each.label for each in answer.others)} - {None} == {"a fox", "checks"}
    assert client.start_review(collection, "unlabelled", classes=["a fox"]).status == "succeeded"
