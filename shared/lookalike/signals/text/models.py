"""RapidOCR's two steps: a detector outlines the lines, and a reader spells each of them.

Its own pipeline pads every line to a fixed width, and downloads any file that it lacks. So the
networks are opened here, and RapidOCR makes outlines and letters of what they give.
"""

import math
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import cv2
import onnxruntime
from rapidocr.ch_ppocr_det.utils import DBPostProcess
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode
from rapidocr.utils.process_img import get_rotate_crop_image

from lookalike.compute.arrays import Array
from lookalike.vision.picture import resize

_DETECTOR_STEP, _LINE_HEIGHT = 32, 48
# A reader's time goes with a line's width, and it reads narrow letters as well as wide ones.
_SQUEEZE = 0.85
_LEAST_WIDTH, _MOST_WIDTH = 32, 3200
# A larger input gives its memory back, of which a page takes hundreds of megabytes.
_SMALL_AREA = 100_000


class Spelling(NamedTuple):
    text: str
    confidence: float


class Models:
    """Each network is loaded when it is first used: most photos need no reader."""

    def __init__(self, detector: Path, readers: tuple[Path, ...], threads: int) -> None:
        self._detector_path, self._reader_paths, self._threads = detector, readers, threads

    def detect(self, pixels: Array, area: float) -> Array:
        """The lines that show at about `area` pixels, as clockwise corners, shape (n, 4, 2)."""
        shape = pixels.shape[:2]
        steps = math.sqrt(area / math.prod(shape)) / _DETECTOR_STEP
        rows, columns = (max(1, round(side * steps)) * _DETECTOR_STEP for side in shape)
        outline = DBPostProcess(box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
        found: Array = outline(_run(self._detector, resize(pixels, columns, rows)), shape)[0]
        return found.reshape(-1, 4, 2).astype("float32")

    def spell(self, pixels: Array, corners: Array) -> Spelling:
        """The line whose top left is the first corner, by the reader that is surest of it."""
        line = get_rotate_crop_image(pixels, corners)
        width = round(_SQUEEZE * _LINE_HEIGHT * line.shape[1] / line.shape[0])
        line = resize(line, min(max(width, _LEAST_WIDTH), _MOST_WIDTH), _LINE_HEIGHT)
        found = [Spelling(*decode(_run(network, line))[0][0]) for network, decode in self._readers]
        return max(found, key=lambda each: each.confidence)

    def knows(self, character: str) -> bool:
        return any(character in decode.dict for _, decode in self._readers)

    @cached_property
    def _detector(self) -> onnxruntime.InferenceSession:
        return self._open(self._detector_path)

    @cached_property
    def _readers(self) -> list[tuple[onnxruntime.InferenceSession, CTCLabelDecode]]:
        networks = list(map(self._open, self._reader_paths))
        alphabets = [each.get_modelmeta().custom_metadata_map["character"] for each in networks]
        return list(zip(networks, (CTCLabelDecode(a.splitlines()) for a in alphabets), strict=True))

    def _open(self, path: Path) -> onnxruntime.InferenceSession:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self._threads
        # Idle threads would spin, at the cost of the other workers.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.enable_mem_pattern = False  # It would keep a plan for every size of input.
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])


def _run(network: onnxruntime.InferenceSession, pixels: Array) -> Array:
    """The networks take BGR, from -1 to 1."""
    batch = cv2.dnn.blobFromImage(pixels, 1 / 127.5, mean=(127.5,) * 3, swapRB=True)
    options = onnxruntime.RunOptions()
    if batch[0, 0].size > _SMALL_AREA:
        options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    answer: Array = network.run(None, {network.get_inputs()[0].name: batch}, options)[0]
    return answer
