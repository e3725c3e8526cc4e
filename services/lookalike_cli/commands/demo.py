"""`demo`, which `make demo` runs."""

import base64
import importlib.util
import io
import shutil
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from PIL import Image

from lookalike.api.errors import LookalikeError
from lookalike.client import Client
from lookalike.client.files import check_paths
from lookalike.client.survey import survey
from lookalike.service.settings import Settings
from lookalike_cli.commands.stack import ensure_running, show_access
from lookalike_cli.options import refuse
from lookalike_cli.output import command_line, note, plural, say
from lookalike_cli.progress import CollectionProgress, JobProgress, report
from lookalike_cli.results import show_results

# The photographs that two of our dependencies ship, by package and folder.
SAMPLES = {
    ("skimage", "data"): "astronaut brick camera chelsea clock_motion coffee coins grass gravel "
    "hubble_deep_field ihc moon motorcycle_left motorcycle_right page retina rocket text",
    ("sklearn", "datasets/images"): "china flower",
}
SAMPLE_QUERY = "samples/motorcycle_left.png"
"""Half of a stereo pair, so its crop also finds another photograph of the same thing."""
SAMPLE_TEXT, OWN_TEXT = "a cup of coffee", "a sunny day outdoors"


def demo(
    images: Annotated[
        Path | None, typer.Argument(help="A folder of your own, in place of the samples.")
    ] = None,
) -> None:
    """Start the local stack, index some pictures, and search with a crop of one and by text."""
    settings = Settings()
    if images:
        images = images.expanduser()
        check_paths([images])
        if not survey([images]).ids:
            raise refuse(f"There are no pictures in {images}.")
    note("Starting Redis, MinIO, the gateway and the workers.")
    client, _ = ensure_running(settings, None)
    folder = settings.home.resolve() / "demo"
    folder.mkdir(exist_ok=True)
    collection = "my-pictures" if images else "demo"
    try:
        ids = _index(client, collection, images or _gather_samples(folder / "samples"))
        original = SAMPLE_QUERY if SAMPLE_QUERY in ids else _large_picture(client, collection, ids)
        crop = folder / "crop.jpg"
        _save_crop(client, collection, original, crop)
        say(f"Searching with a crop of {original}:")
        show_results(client.search(collection, crop, limit=5))
        say()
        _search_by_text(client, collection, OWN_TEXT if images else SAMPLE_TEXT)
        say("Try these:")
        say(f"  {command_line('search', collection, '--text', 'stars and galaxies')}")
        say(f"  {command_line('search', collection, crop, '--open')}")
        say(f"  {command_line('search', collection, '--id', original, '--mode', 'similar')}")
        say()
    finally:
        show_access(client, settings, started=True, attached=False)


def _search_by_text(client: Client, collection: str, text: str) -> None:
    say(f"Searching for `{text}`:")
    try:
        with CollectionProgress() as progress:
            client.wait_until_idle(collection, on_progress=progress.show_signals)
        show_results(client.search(collection, text=text, limit=3))
    except LookalikeError as error:
        note(error.message)
    say()


def _gather_samples(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for (package, inside), names in SAMPLES.items():
        spec = importlib.util.find_spec(package)  # Importing it would be slow.
        assert spec is not None
        for file in (Path(str(spec.origin)).parent / inside).iterdir():
            if file.stem in names.split() and file.suffix in (".png", ".jpg"):
                shutil.copyfile(file, folder / file.name)
    return folder


def _index(client: Client, collection: str, folder: Path) -> set[str]:
    files = survey([folder])
    note(f"Indexing {plural(files.total, 'file')} from {folder} as `{collection}`.")
    with JobProgress(client, files.total) as progress:
        job = client.add(collection, folder, wait=False, on_progress=progress)
        job = client.wait(job, check=False, on_progress=progress)
    report(client, job)
    say()
    return files.ids


def _large_picture(client: Client, collection: str, ids: set[str]) -> str:
    """The largest of the first files, which is unlikely to be an icon or a blank page."""
    first = islice((image for image in client.images(collection) if image.id in ids), 100)
    chosen = max(first, key=lambda image: image.bytes, default=None)
    if chosen is None:
        raise refuse("None of the files could be indexed.")
    return chosen.id


def _save_crop(client: Client, collection: str, image_id: str, file: Path) -> None:
    # The service's preview is an upright JPEG, whatever the original is.
    preview = client.segment(collection, id=image_id, preview=True).preview
    with Image.open(io.BytesIO(base64.b64decode(preview or ""))) as whole:
        left, top = whole.width // 5, whole.height // 5
        whole.crop((left, top, whole.width - left, whole.height - top)).save(file, quality=90)
