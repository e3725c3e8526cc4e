"""Starting: the command, the whole stack, and the service on the first release's data."""

from lookalike_cli.output import plural
from tests.benchmarks.speed.features import floors
from tests.benchmarks.speed.features.bench import FILES, NAME, Case
from tests.old_formats.installation import PARTS, put_back, stored_files


def command(bench, times):
    if times == 1:
        for arguments in (["--help"], ["collections"]):
            title = f"`lookalike {arguments[0]}`"
            yield Case(title, "", floors.python("pass"), command=arguments, runs=3)


def cold(bench, times):
    def start():
        bench.stack.up()
        bench.stack.cli("search", NAME, path)

    (path,) = bench.fill(times).glob("224-0.jpg")
    floor = floors.python("import cv2, faiss, numba, sklearn.cluster")
    title, size = "Cold start, until a query is answered", plural(FILES * times, "file")
    yield Case(title, size, floor, command=start, prepare=bench.stack.down)


def migration(bench, times):
    """It takes the place of all that the stack holds."""

    def stop():
        for part in PARTS:
            bench.stack.stop(part)

    def start():
        for part in PARTS:
            bench.stack.start(part)
        bench.stack.wait_until_ready()

    def migrate():
        start()
        for name in (names := [each.name for each in bench.client.collections()]):
            bench.client.wait(next(job for job in bench.client.jobs(name) if job.kind == "rebuild"))
        assert len(names) == 2 * times

    def erase(_):
        for collection in list(bench.client.collections()):
            bench.client.delete_collection(collection.name)

    yield Case(
        "Start on format 1, until it is migrated",
        f"{11 * times} files in {2 * times} collections",
        floors.Floor("the same start, with no data", start, stop),
        command=migrate,
        prepare=lambda: put_back(bench.stack, stored_files(1), copies=times),
        undo=erase,
    )
