"""python -m tests.benchmarks.bulk [--count 10000]

Adds a folder of small synthetic pictures with the CLI, twice, on a stack of its own.
"""

import argparse
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from tests.benchmarks.speed.service import MB, processes, watching
from tests.pictures import scene
from tests.stack import Stack


def save(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    scene(int(path.stem), (96, 72)).save(path)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    count = parser.parse_args().count
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "pictures")
        with ProcessPoolExecutor() as pool:
            paths = [folder / str(n // 500) / f"{n}.jpg" for n in range(count)]
            list(pool.map(save, paths, chunksize=100))
        with Stack(Path(scratch, "home")) as stack, stack.client() as client:
            for name in ("first add", "second add"):
                figures, memory = {}, {}
                with watching(stack, figures), ThreadPoolExecutor(1) as pool:
                    adding = pool.submit(stack.cli, "add", "bulk", folder)
                    while not adding.done():
                        indexed = sum(each.images for each in client.collections())
                        largest = max(p.memory_info().rss for p in processes(stack, "extract"))
                        memory[indexed * 10 // count * count // 10] = largest // MB
                        time.sleep(1)
                print(name, adding.result().stdout.strip(), figures, sep="\n  ")
                print("  largest extract process in MB, by pictures indexed:", memory, flush=True)
                client.wait_until_idle("bulk")
            with watching(stack, figures := {}):
                client.retrain("bulk")
            print("retrain", figures)


if __name__ == "__main__":
    main()
