"""python -m tests.benchmarks.bulk [--count 10000]

Adds a folder of small synthetic pictures with the CLI, twice, on a stack of its own.
"""

import argparse
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from tests.benchmarks.speed.service import MB, processes, watching
from tests.stack import LOOKALIKE, Stack


def save(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    blots = np.random.default_rng(int(path.stem)).integers(0, 256, (9, 12, 3), np.uint8)
    Image.fromarray(blots).resize((96, 72), Image.Resampling.BICUBIC).save(path)


def add(stack, folder):
    command, environment = [*LOOKALIKE, "add", "bulk", folder], stack.user_environment
    return subprocess.run(command, env=environment, capture_output=True, text=True).stdout.strip()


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
                    adding = pool.submit(add, stack, folder)
                    while not adding.done():
                        indexed = sum(each.images for each in client.collections())
                        largest = max(p.memory_info().rss for p in processes(stack, "extract"))
                        memory[indexed * 10 // count * count // 10] = largest // MB
                        time.sleep(1)
                print(name, adding.result(), figures, sep="\n  ")
                print("  largest extract process in MB, by pictures indexed:", memory, flush=True)


if __name__ == "__main__":
    main()
