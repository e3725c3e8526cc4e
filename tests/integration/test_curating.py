"""Curating an untidy data set, whose files change between one step and the next."""

import pytest
from PIL import Image

from tests.api import Api
from tests.kinds import thing
from tests.pictures import encode

NAME = "untidy"
LABELS = {"dots": "dots, été", "rings": "rings", "checks": "checks"}


def png(kind, seed):
    return encode(Image.fromarray(thing(kind, seed)), "PNG")


def labels(client, prefix):
    found = client.images(NAME, filter={"id": {"prefix": prefix}})
    return {each.id.removeprefix(prefix): each.label for each in found}


@pytest.fixture(scope="module", autouse=True)
def examples(client):
    client.configure(NAME, embedding_model="none")
    files = {f"{kind}/{seed}.png": png(kind, seed) for kind in LABELS for seed in range(2)}
    rows = {each: {"label": LABELS[each.partition("/")[0]]} for each in files}
    client.add(NAME, files.items(), manifest=rows)
    client.wait_until_idle(NAME)


@pytest.mark.parametrize("way", ["review", "manifest"])
def test_an_undo_takes_labels_back_from_files_that_were_renamed_since(client, tmp_path, way):
    folder, prefix = tmp_path.resolve() / way, f"{way}/"
    folder.mkdir()
    for name, kind in zip("abc", LABELS, strict=True):
        (folder / f"{name}.png").write_bytes(png(kind, 10 + len(way)))
    client.add_in_place(NAME, folder)
    if way == "review":
        client.start_review(NAME, "unlabelled", filter={"id": {"prefix": prefix}})
        job = client.apply_review(NAME, "unlabelled", min_confidence=0)
    else:
        job = client.add(NAME, manifest={f"{prefix}{each}.png": {"label": each} for each in "abc"})
    for old, new in ("cd", "bc", "az"):
        (folder / f"{old}.png").rename(folder / f"{new}.png")
    client.sync(NAME)
    given = labels(client, prefix)
    assert (sorted(given), len(set(given.values()))) == (["c.png", "d.png", "z.png"], 3)
    undoing = client.undo(job)
    assert (undoing.counts.updated, undoing.counts.skipped) == (3, 0)
    assert labels(client, prefix) == dict.fromkeys(given)
    client.undo(undoing)
    assert labels(client, prefix) == given
    client.remove_folder(NAME, way)


def test_a_class_with_a_comma_stays_one_class(client, stack):
    client.wait_until_idle(NAME)
    query = png("dots", 100)
    assert client.classify(NAME, query, classes=["dots, été"]).label == "dots, été"
    with Api(stack, NAME) as api:
        form = {"classes": '"dots, été", rings'}
        answer = api.ok("POST", "classify", data=form, files={"image": ("q.png", query)})
    assert [answer["label"], *(each["label"] for each in answer["others"])] == [
        "dots, été",
        "rings",
    ]


def test_a_sorted_listing_shows_the_sharpness(client, stack):
    least = min(each.signals["quality.sharpness"] for each in client.images(NAME))
    first = stack.cli("images", NAME, "--sort", "quality.sharpness").stdout.splitlines()[1]
    assert float(first.split()[-1]) == least


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["sample", NAME, "2", "--filter", '{"colour": 1}'], 0, "No picture has the field"),
        (["review", NAME, "unlabelled", "--apply", "--id", "dots/0.png"], 1, "for dots/0.png."),
        (["review", NAME, "outliers", "--classes", "rings"], 1, "Error: classes go with"),
        (["review", NAME, "unlabelled", "--classes", "Rings"], 1, "'Rings' and 'rings' count as"),
    ],
)
def test_a_command_names_the_likely_mistake(stack, arguments, status, message):
    done = stack.cli(*arguments, check=False)
    assert (done.returncode, message in done.stderr) == (status, True), done.stderr


@pytest.mark.parametrize("label", ["rings", "checks"])
def test_the_kept_duplicate_takes_a_persons_label_for_a_models(client, label):
    prefix = f"twins-{label}/"
    rows = {
        f"{prefix}a.png": {"label": "checks", "label_source": "model"},
        f"{prefix}a copy.png": {"label": label},
    }
    client.add(NAME, [(each, png(label, 50)) for each in rows], manifest=rows)
    (group,) = client.duplicates(NAME)
    assert group.ids[0] == f"{prefix}a.png"
    kept = client.resolve_duplicates(NAME, group).kept
    assert (kept.label, kept.label_source, kept.metadata) == (label, None, {})
