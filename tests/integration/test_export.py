"""Listing, exporting and querying in bulk, and the pictures that programs have in hand."""

import csv
import io
import json
import pickle
from datetime import date

import numpy as np
import pytest
from PIL import Image

from lookalike import LookalikeError
from tests.api import Api, code, picture

NAME = "leaving"
LONG = "x" * 300 + ".jpg"


@pytest.fixture(scope="module")
def filled(client, tmp_path_factory):
    path = tmp_path_factory.mktemp("given") / "file.jpg"
    path.write_bytes(picture(0))
    given = {
        "a.jpg": path,
        "a.jpg/b.jpg": io.BytesIO(picture(1)),
        "sub/a.jpg": Image.open(io.BytesIO(picture(2))),
        "=<b>.png": np.asarray(Image.open(io.BytesIO(picture(3)))),
        LONG: picture(4),
    }
    rows = {
        "a.jpg": {"label": "cat", "id": "00123", "n": np.int64(5), "day": date(2019, 6, 29)},
        "sub/a.jpg": {"tags": ["1.200", 2.5], "text": "1.200", "none": np.nan},
    }
    client.add(NAME, given.items(), manifest=rows, id_column="file")
    return NAME


def records(client, collection):
    return {i.id: (i.sha256, i.label, i.metadata) for i in client.images(collection)}


def test_an_export_reads_back_as_the_same_collection(client, stack, filled, collection, tmp_path):
    assert "5 written" in stack.cli("export", filled, tmp_path / "out", "--vectors").stdout
    assert (tmp_path / "out/a.jpg").read_bytes() == picture(0)
    stack.cli("add", collection, tmp_path / "out")
    assert records(client, collection) == records(client, filled)
    assert client.image(collection, "a.jpg").metadata == {
        "id": "00123",
        "n": 5,
        "day": "2019-06-29",
    }


def test_an_export_resumes_and_writes_nothing_outside_its_folder(client, filled, tmp_path):
    out, elsewhere = tmp_path / "out", tmp_path / "elsewhere"
    client.export(filled, out)
    (out / "a.jpg").write_bytes(bytes(len(picture(0))))
    (out / "sub/a.jpg").unlink()
    (out / "sub").rename(elsewhere)
    (out / "sub").symlink_to(elsewhere)
    done = client.export(filled, out)
    assert (done.written, done.unchanged, list(done.failed)) == (1, 3, ["sub/a.jpg"])
    assert (out / "a.jpg").read_bytes() == picture(0)
    assert not any(elsewhere.iterdir())
    with pytest.raises(LookalikeError, match="neither empty nor an export"):
        client.export(filled, tmp_path)


def test_an_export_keeps_what_an_earlier_one_wrote(client, stack, collection, tmp_path):
    def exported(**options):
        assert not client.export(collection, tmp_path, vectors=True, **options).failed
        column = json.loads((tmp_path / "lookalike-export.json").read_text())["id_column"]
        rows = map(json.loads, (tmp_path / "manifest.jsonl").read_text().splitlines())
        return {row[column]: row["label"] for row in rows}

    def vector_ids():
        return sorted(np.load(file)["ids"].tolist() for file in tmp_path.glob("vectors*.npz"))

    labels = {"a": "cat", "a/b": "dog", "c": "cow"}
    files = [(name, picture(0, (60, 45))) for name in labels]
    client.add(collection, files, manifest={name: {"label": labels[name]} for name in labels})
    assert exported() == labels
    with Api(stack, collection) as api:
        api.ok("PATCH", "images/a/b", json={"label": "fox", "metadata": {"id": "7"}})
        assert exported(filter={"label": "fox"}) == labels | {"a/b": "fox"}
        assert vector_ids() == [list(labels)]
        api.ok("DELETE", "images/c")
    assert exported() == labels | {"a/b": "fox"}
    assert vector_ids() == [["a", "a/b"], list(labels)]

    (tmp_path / "manifest.jsonl").write_text("my notes")
    with pytest.raises(LookalikeError, match="Move it away"):
        exported()
    assert (tmp_path / "manifest.jsonl").read_text() == "my notes"


def test_exported_vectors_rank_as_the_service_does(client, stack, filled, tmp_path):
    client.wait_until_idle(filled)
    client.export(filled, tmp_path, vectors=True)
    with np.load(tmp_path / "vectors.npz") as file:
        ids, vectors = file["ids"].tolist(), file["vectors"]
        assert file["model"] == client.collection(filled).embedding_model
    assert ids == list(records(client, filled))
    assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-3)
    nearest = np.argsort(vectors @ vectors[0])[-2]
    assert client.search(filled, id=ids[0], mode="similar").results[0].id == ids[nearest]
    with Api(stack, filled) as api:
        assert [each["id"] for each in api.listing("vectors", limit=2)] == ids


def test_records_are_listed_as_inert_csv(stack, filled):
    rows = list(csv.DictReader(io.StringIO(stack.cli("images", filled, "--csv").stdout)))
    assert [row["id"] for row in rows[:2]] == ["'=<b>.png", "a.jpg"]
    assert json.loads(rows[1]["metadata"])["n"] == 5


def test_of_many_queries_a_bad_one_fails_alone(client, stack, filled, tmp_path):
    folder = tmp_path / "q"
    folder.mkdir()
    for name, content in {
        "0.jpg": picture(0),
        "1.jpg": b"no",
        "2.jpg": picture(2),
        "n.txt": b"x",
    }.items():
        (folder / name).write_bytes(content)
    done = stack.cli("search", filled, folder, "--csv", "--limit", 1, check=False)
    rows = [
        (r["query"], r["id"], bool(r["error"])) for r in csv.DictReader(io.StringIO(done.stdout))
    ]
    assert rows == [
        ("q/0.jpg", "a.jpg", False),
        ("q/1.jpg", "", True),
        ("q/2.jpg", "sub/a.jpg", False),
    ]
    assert done.returncode == 1
    with pytest.raises(LookalikeError, match="no collection"):
        list(client.search_many("missing", folder))


def test_a_search_with_no_query_is_wrong_arguments(stack, filled):
    assert stack.cli("search", filled, check=False).returncode == 2


def test_results_show_as_pictures_in_a_notebook(client, filled):
    answer = client.search(filled, Image.open(io.BytesIO(picture(3))), limit=2)
    page = answer._repr_html_()
    assert page.count("data:image/jpeg;base64,/9j/") == 2
    assert "=&lt;b&gt;.png" in page
    assert pickle.loads(pickle.dumps(answer)) == answer


def test_every_route_is_documented_and_refuses_unknown_parameters(stack, filled):
    with Api(stack, filled) as api:
        document = api.ok("GET", "/openapi.json")
        assert document["openapi"].startswith("3.1")
        assert {"get", "post"} <= document["paths"]["/v1/collections/{collection}/images"].keys()
        for path, methods in document["paths"].items():
            query = "typo=&kind=new" if path.endswith("/changes") else "typo="
            for method in methods:
                named = path.replace("{number}", "1").translate(dict.fromkeys(b"{}"))
                response = api.request(method, named, params=query)
                assert code(response) == (400, "invalid_request"), (method, path)
                assert "typo" in response.text
        assert code(api.post("retrain", json={"typo": 1})) == (400, "invalid_request")
