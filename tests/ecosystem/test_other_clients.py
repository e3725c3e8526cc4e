"""Programs in environments of their own, with none of the server's dependencies."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx

from tests.api import picture

GENERATED = """
import io, sys
from generated import AuthenticatedClient, models
from generated.api.images import get_original
from generated.api.ingest import add_images
from generated.api.jobs import get_job
from generated.api.search import search
from generated.types import File

url, key, name = sys.argv[1:]
client = AuthenticatedClient(url, key, raise_on_unexpected_status=True)
client.get_httpx_client().timeout = 120
part = lambda path: File(open(path, "rb"), path, "image/jpeg")
model = lambda start: next(getattr(models, n) for n in dir(models) if n.startswith(start))

files = model("AddImagesUploadOptionsForm")(images=[part("0.jpg"), part("1.jpg")])
job = add_images.sync(name, client=client, body=files)
assert get_job.sync(job.id, client=client, wait=100).counts.indexed == 2
query = model("SearchFilesSearchRequestForm")(image=part("1.jpg"), box=[0, 0, 200, 160], limit=1)
print(search.sync(name, client=client, body=query).results[0].id)
stored = model("SearchJsonSearchRequest")(id="1.jpg")
print(search.sync(name, client=client, body=stored).results[0].id)
assert get_original.sync(name, "0.jpg", client=client).payload.read() == open("0.jpg", "rb").read()
"""

OURS = """
import sys
from PIL import Image
from lookalike import Client

url, key, name = sys.argv[1:]
with Client(url, key) as client:
    client.add(name, ["0.jpg", "1.jpg"], manifest="rows.csv")
    best = client.search(name, Image.open("1.jpg"), filter={"price": {"gt": 2}}).results[0]
    print(best.id, best.label, client.export(name, "out").written)
"""


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def installed(requirement, folder):
    """The programs of a new environment, which has `requirement`, beside two pictures."""
    run(sys.executable, "-m", "venv", "venv", folder=folder)
    run("venv/bin/pip", "install", "--quiet", requirement, folder=folder)
    for seed in range(2):
        (folder / f"{seed}.jpg").write_bytes(picture(seed))
    return folder / "venv" / "bin"


def test_a_client_generated_from_the_openapi_document_uploads_and_searches(
    stack, collection, tmp_path
):
    programs = installed("openapi-python-client==0.29.1", tmp_path)
    (tmp_path / "api.json").write_bytes(httpx.get(f"{stack.url}/openapi.json").content)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')
    options = "--path api.json --config config.json --meta none --output-path generated"
    generate = programs / "openapi-python-client", "generate", "--fail-on-warning"
    run(*generate, *options.split(), folder=tmp_path)
    arguments = stack.url, stack.key, collection
    found = run(programs / "python", "-c", GENERATED, *arguments, folder=tmp_path)
    assert found.split() == ["1.jpg", "0.jpg"]


def test_the_client_works_without_the_server_installed(stack, collection, tmp_path):
    programs = installed(Path(__file__).parents[2] / "shared", tmp_path)
    (tmp_path / "rows.csv").write_text("id,label,price\n0.jpg,a,1.50\n1.jpg,b,2.50\n")
    arguments = stack.url, stack.key, collection
    found = run(programs / "python", "-c", OURS, *arguments, folder=tmp_path)
    assert found.split() == ["1.jpg", "b", "2"]
    listing = programs / "pip", "--disable-pip-version-check", "list", "--format", "json"
    packages = {each["name"].lower() for each in json.loads(run(*listing, folder=tmp_path))}
    assert packages.isdisjoint({"celery", "flask", "numpy", "redis", "lookalike"})
