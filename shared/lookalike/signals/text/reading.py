"""Reading a picture."""

from functools import cache
from typing import Any

from lookalike.signals.text.printed import PrintedText
from lookalike.vision.picture import Picture


@cache
def _engine(threads: int) -> Any:
    from rapidocr import RapidOCR

    threads_key = "EngineConfig.onnxruntime.intra_op_num_threads"
    return RapidOCR(params={"Global.log_level": "error", threads_key: threads})


def read(picture: Picture, threads: int) -> PrintedText:
    found = _engine(threads)(picture.pixels[..., ::-1])
    if not found.txts:
        return PrintedText()
    outlines = picture.to_original(found.boxes.reshape(-1, 2))
    return PrintedText(list(found.txts), outlines.reshape(-1, 4, 2))
