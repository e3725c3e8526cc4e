"""The commands, run as a user runs them, against the real service."""

import csv
import io
import json
import re
import tarfile
import uuid
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import minio
import openpyxl
import pytest

from tests.pictures import encode, scene

SIZE = (320, 240)


def write(root: Path, files: dict[str, int | bytes]) -> Path:
    """A number stands for the scene with that seed."""
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else encode(scene(content, SIZE))
        (root / name).write_bytes(data)
    return root


def labels(client, collection) -> dict[str, str | None]:
    return {image.id: image.label for image in client.images(collection)}


@pytest.fixture(scope="module")
def pets(stack, tmp_path_factory) -> str:
    """A labelled collection that no test changes."""
    files = {"cats/a.jpg": 0, "cats/[red]b.jpg": 1, "dogs/c.jpg": 2}
    folder = write(tmp_path_factory.mktemp("cli") / "pets", files)
    scene(2, SIZE).resize((240, 180)).save(folder / "dogs/=small.png")
    name = f"pets-{uuid.uuid4().hex[:8]}"
    stack.cli("add", name, folder, "--labels-from-folders")
    return name


def test_add_accounts_for_every_file_and_then_follows_the_folder(
    stack, client, collection, tmp_path
):
    files = {"a.jpg": 0, "b.jpg": 1, "sub/c.jpg": 2, "Thumbs.db": b"x", "bad.jpg": b"text"}
    folder = write(tmp_path / "=2019", files)
    (folder / "link.jpg").symlink_to("nowhere")
    done = stack.cli("add", collection, folder, check=False)
    assert done.returncode == 1
    assert "3 indexed, 1 skipped, 2 failed" in done.stdout
    job = re.match(r"Job (\S+)", done.stdout)[1]
    rows = csv.DictReader(io.StringIO(stack.cli("jobs", job, "--csv").stdout))
    assert {row["id"]: row["code"] for row in rows} == {
        "'=2019/bad.jpg": "not_an_image",
        "'=2019/link.jpg": "unreadable_file",
    }

    for name in ("bad.jpg", "link.jpg", "b.jpg"):
        (folder / name).unlink()
    write(folder, {"a.jpg": 3})
    done = stack.cli("add", collection, folder, "--prune")
    assert "1 picture to prune" in done.stderr
    assert "1 indexed, 1 unchanged, 1 skipped" in done.stdout
    assert list(labels(client, collection)) == ["=2019/a.jpg", "=2019/sub/c.jpg"]

    namesake = write(tmp_path / "elsewhere/=2019", {"a.jpg": 4})
    done = stack.cli("add", collection, namesake, "--prune", check=False)
    assert (done.returncode, "0 pictures to prune" in done.stderr) == (1, True)
    assert client.original(collection, "=2019/a.jpg") == (folder / "a.jpg").read_bytes()
    job = stack.cli("add", collection, namesake, "--replace", "--no-wait").stdout.strip()
    assert "1 indexed" in stack.cli("jobs", job, "--wait").stdout
    assert client.original(collection, "=2019/a.jpg") == (namesake / "a.jpg").read_bytes()


def test_a_spreadsheet_labels_an_archive_and_a_corrected_one_updates_it(
    stack, client, collection, tmp_path
):
    with tarfile.open(tmp_path / "shop.tgz", "w:gz") as archive:
        archive.add(write(tmp_path / "shop", {"a.jpg": 0, "b.jpg": 1}), "shop")
    book = openpyxl.Workbook()
    for row in (["Photo", "Label", "sku"], ["a.jpg", "hat", "00123"], ["lost.jpg", "cap", "7"]):
        book.active.append(row)
    book.save(tmp_path / "stock.xlsx")
    add = ("add", collection, tmp_path / "shop.tgz", "--manifest", tmp_path / "stock.xlsx")

    rehearsal = stack.cli(*add, "--id-column", "Photo", "--dry-run").stdout
    assert "a.jpg -> shop/a.jpg" in rehearsal
    assert "Rows with no file: 1\n  lost.jpg\nFiles with no row: 1\n  shop/b.jpg" in rehearsal
    assert collection not in [each.name for each in client.collections()]

    assert "lost.jpg" in stack.cli(*add, "--id-column", "Photo", check=False).stdout
    assert client.image(collection, "shop/a.jpg").metadata == {"sku": "00123"}
    (tmp_path / "fix.csv").write_text("id;label\nb.jpg;scarf\n")
    assert "1 updated" in stack.cli("add", collection, "--manifest", tmp_path / "fix.csv").stdout
    assert labels(client, collection) == {"shop/a.jpg": "hat", "shop/b.jpg": "scarf"}

    stack.cli("remove", collection, "--filter", '{"label": "hat"}')
    assert list(labels(client, collection)) == ["shop/b.jpg"]
    done = stack.cli("remove", collection, "shop/b.jpg", "typo.jpg", check=False)
    assert (done.returncode, "no picture typo.jpg" in done.stderr) == (1, True)
    assert labels(client, collection) == {}


def test_add_imports_a_prefix(stack, client, collection):
    settings = stack.settings
    store = minio.Minio(
        endpoint=urlsplit(settings.s3_endpoint).netloc,
        access_key=settings.s3_access_key,
        secret_key=settings.s3_secret_key,
        secure=False,
    )
    store.make_bucket(bucket_name=collection)
    objects = {"scans/a.jpg": encode(scene(0, SIZE)), "list.csv": b"id,label\na.jpg,map\n"}
    for key, data in objects.items():
        store.put_object(
            bucket_name=collection, object_name=key, data=io.BytesIO(data), length=len(data)
        )
    bucket = f"s3://{collection}"
    stack.cli("add", collection, f"{bucket}/scans/", "--manifest", f"{bucket}/list.csv")
    assert labels(client, collection) == {"a.jpg": "map"}


def test_search_prints_a_table_or_json_and_opens_the_page(stack, pets, tmp_path):
    query = write(tmp_path, {"q.jpg": 1}) / "q.jpg"
    opener = tmp_path / "browser"
    opener.write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/link\n')
    opener.chmod(0o755)
    table = stack.cli("search", pets, query, "--limit", 2, "--open", BROWSER=str(opener)).stdout
    assert re.search(r"^1 +[\d.]+ +duplicate +pets/cats/\[red\]b.jpg +cats", table, re.MULTILINE)
    page = parse_qs(urlsplit((tmp_path / "link").read_text().strip()).fragment)
    assert (page["collection"], page["limit"], len(page["sign-in"])) == ([pets], ["2"], 1)

    options = ("--box", "20,20,280,200", "--filter", '{"label": "dogs"}', "--mode", "match")
    answer = json.loads(
        stack.cli("search", pets, "--id", "pets/dogs/c.jpg", *options, "--json").stdout
    )
    assert [result["id"] for result in answer["results"]] == ["pets/dogs/=small.png"]
    assert re.search(r"^0 +\d+,\d+,\d+,\d+", stack.cli("segment", pets, query).stdout, re.MULTILINE)


def test_duplicates_and_groups_are_listed(stack, pets):
    rows = csv.DictReader(io.StringIO(stack.cli("duplicates", pets, "--csv").stdout))
    assert [(row["group"], row["id"], row["width"]) for row in rows] == [
        ("1", "pets/dogs/c.jpg", "320"),
        ("1", "pets/dogs/=small.png", "240"),
    ]
    assert re.search(r"cats +2", stack.cli("groups", pets, "--labels").stdout)


def test_a_key_works_until_it_is_revoked(stack, pets):
    key = json.loads(stack.cli("keys", "create", "kiosk", "--collection", pets, "--json").stdout)
    listing = stack.cli("keys").stdout
    assert key["id"] in listing
    assert key["key"] not in listing
    assert pets in stack.cli("collections", LOOKALIKE_API_KEY=key["key"]).stdout
    stack.cli("keys", "revoke", key["id"])
    assert stack.cli("collections", check=False, LOOKALIKE_API_KEY=key["key"]).returncode == 1


def test_a_backup_restores_under_another_name(stack, client, pets, collection, tmp_path):
    stack.cli("backup", pets, tmp_path)
    stack.cli("restore", collection, tmp_path / f"{pets}.tar")
    assert labels(client, collection) == labels(client, pets)
    stack.cli("collections", collection, "--set", "bandwidth=300")
    assert "succeeded" in stack.cli("retrain", collection).stdout
    assert "bandwidth 300" in stack.cli("collections", collection, "--wait").stdout
    stack.cli("collections", collection, "--delete")
    assert collection not in [each.name for each in client.collections()]


def test_evaluate_scores_a_set_and_removes_its_collection(stack, client, tmp_path):
    index = {"index/a/1.jpg": 0, "index/b/1.jpg": 1, "other/1.jpg": 2}
    # The last query is filed under the wrong group: it shows the distractor.
    write(tmp_path, index | {"queries/a/1.jpg": 0, "queries/b/1.jpg": 1, "queries/b/2.jpg": 2})
    options = ("--distractors", tmp_path / "other", "--mode", "auto", "--mode", "match", "--json")
    report = json.loads(stack.cli("evaluate", tmp_path, *options).stdout)
    match = report["modes"]["match"]
    assert (report["k"], report["collection"]["images"]) == (1, 3)
    assert {name: each["precision"] for name, each in match["groups"].items()} == {"a": 1, "b": 0.5}
    assert match["overall"]["mean_average_precision"] == pytest.approx(2 / 3)
    assert report["modes"]["auto"]["overall"]["mean_average_precision"] > 2 / 3
    assert report["collection"]["name"] not in [each.name for each in client.collections()]
