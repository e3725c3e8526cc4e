import platform
import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np
from lookalike.vision.descriptors import find_keypoints
from lookalike.vision.picture import Picture
from lookalike_workers.pool.memory import keep_freed_memory

keep_freed_memory()
noise = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
for _ in range(5):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    find_keypoints(Picture.from_pixels(noise).resized(1024), "sift", "default")
print((resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before) * resource.getpagesize())
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="Only glibc has mallopt.")
def test_a_worker_does_not_fault_sifts_pyramid_in_again_for_every_picture():
    assert int(subprocess.check_output([sys.executable, "-c", SCRIPT])) < 10 * 2**20
