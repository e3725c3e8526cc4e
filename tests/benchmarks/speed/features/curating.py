"""Words, sorting, labels, the bin, watches and shares, in a collection with captions."""

from functools import partial

from lookalike_cli.output import plural
from tests.api import eventually
from tests.benchmarks.speed.features import floors
from tests.benchmarks.speed.features.bench import FILES, NAME, Case, among
from tests.benchmarks.speed.features.keeping import record_puts
from tests.benchmarks.words import read_captions
from tests.receiver import Receiver


def _described(bench, times):
    """Every photo gets its caption, and every second one a label. Gives their paths by id."""
    folder, rows = bench.fill(times), {}
    for number, row in enumerate(read_captions(bench.samples.data)):
        if (folder / row["id"]).exists():
            label = "dog" if "dog" in row["en"] else "people"
            fields = {"caption": row["en"], "price": number * 37 % 101}
            rows[f"{folder.name}/{row['id']}"] = fields | {"label": label if number % 2 else None}
    bench.client.add(NAME, manifest=rows)
    bench.rest()
    return {name: folder.parent / name for name in rows}


def words(bench, times):
    _described(bench, times)
    floor, client = floors.records(bench.collection), bench.client
    yield Case(
        "Search by words",
        among(times),
        floor,
        lambda: client.search(NAME, text="black dog"),
        ["search", NAME, "--text", "black dog"],
        page={"text": "black dog"},
        runs=10,
    )
    yield Case(
        "List, sorted",
        among(times),
        floor,
        lambda: list(client.images(NAME, sort="-price")),
        ["images", NAME, "--sort", "-price"],
        page={"view": "browse"},
        runs=3,
    )


def labels(bench, times):
    path, client = next(iter(_described(bench, times).values())), bench.client
    run, command = partial(client.classify, NAME, path), ["classify", NAME, path]
    yield Case("Classify", among(times), floors.sift([path]), run, command, runs=10)

    def review(kind):
        client.start_review(NAME, kind)
        return list(client.review(NAME, kind))

    floor = floors.records(bench.collection)
    for kind in ("mislabelled", "outliers", "unlabelled"):
        page = {"view": "review"} if kind == "unlabelled" else None
        run, command = partial(review, kind), ["review", NAME, kind]
        yield Case(f"Review: {kind}", among(times), floor, run, command, page=page, runs=2)
    run = partial(client.sample, NAME, 20)
    yield Case("Sample 20", among(times), floor, run, ["sample", NAME, 20], runs=3)

    ids = [each.id for each in client.review(NAME, "unlabelled") if each.suggested]
    yield Case(
        "Apply a review",
        plural(len(ids), "label"),
        record_puts(bench, ids),
        lambda: client.apply_review(NAME, "unlabelled", min_confidence=0),
        undo=lambda _: client.undo(next(j for j in client.jobs(NAME) if j.kind == "label")),
    )


def bin_and_undo(bench, times):
    ids, client = list(_described(bench, times))[: FILES * times // 20], bench.client
    size, floor, moves = f"{len(ids)} of {FILES * times}", record_puts(bench, ids), []

    def move():
        moves.append(client.move_to_bin(NAME, ids))

    def restore(_=None):
        client.restore_from_bin(NAME, ids)

    command = ["bin", NAME, *ids]
    yield Case("Move to the bin", size, floor, move, [*command, "--add"], undo=restore)
    yield Case("Restore from the bin", size, floor, restore, [*command, "--restore"], move)
    yield Case("Undo a move", size, floor, lambda: client.undo(moves[-1]), prepare=move)
    move()
    run, page = lambda: list(client.bin(NAME)), {"view": "browse", "show": "bin"}
    yield Case(
        "List the bin",
        size,
        floors.records(bench.collection),
        run,
        ["bin", NAME],
        page=page,
        runs=3,
    )
    restore()


def watch(bench, times):
    paths, client = list(_described(bench, times).values())[: FILES * times // 20], bench.client
    copies = {f"copies/{path.name}": path.read_bytes() for path in paths}
    client.watch(NAME, "reuse", against=NAME)
    with Receiver() as receiver:
        webhook = client.create_webhook(receiver.url, ["alert"])

        def add():
            client.add(NAME, copies.items())
            eventually(lambda: len(receiver.requests) >= len(copies))

        size = f"{len(copies)} {among(times)}"
        yield Case("Add copies, until a webhook has their alerts", size, floors.sift(paths), add)
        client.delete_webhook(webhook.id)
    floor, run = floors.records(bench.collection), lambda: list(client.alerts(NAME))
    yield Case(
        "List the alerts", size, floor, run, ["alerts", NAME], page={"view": "alerts"}, runs=3
    )
    client.delete_watch(NAME, "reuse")
    client.remove(NAME, list(copies))


def share(bench, times):
    ids, client = list(_described(bench, times)), bench.client
    run = partial(client.share, NAME, ids[:20])
    yield Case(
        "Share 20",
        among(times),
        record_puts(bench, ids[:1]),
        run,
        ["share", NAME, *ids[:20]],
        runs=3,
    )


FEATURES = {"words": words, "labels": labels, "bin": bin_and_undo, "watch": watch, "share": share}
