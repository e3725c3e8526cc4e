"""The frames of a video, through FFmpeg's libraries."""

import math
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from functools import partial
from itertools import chain, dropwhile
from typing import BinaryIO, NoReturn

import av
import cv2
import numpy as np
from av.container import InputContainer
from av.filter import Graph
from av.stream import Disposition
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from lookalike.api.errors import LookalikeError
from lookalike.compute.arrays import Array
from lookalike.schemas import FileDetails
from lookalike.vision.decoding import camera, packets
from lookalike.vision.decoding.colour import CodePoints
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source, from_second

# FFmpeg is told the format, since among those that it would guess are playlists and scripts.
DEMUXERS = {
    "MP4": "mov",
    "MOV": "mov",
    "MKV": "matroska",
    "WEBM": "matroska",
    "AVI": "avi",
    "MPEG": "mpeg",
    "MPEGTS": "mpegts",
    "WMV": "asf",
    "FLV": "flv",
    "OGG": "ogg",
}
_PACE_SECONDS = 0.2
# Some formats seek only roughly, and may land after the second that was asked for.
_RUN_UP_SECONDS = (0, 2, 16, math.inf)
# Colour matrices, by their numbers in ITU-T H.273. FFmpeg's scaler refuses all but these.
_SCALABLE = (0, 1, 2, 4, 5, 6, 7, 9)
# From the three planes to RGB. The last two skip a step in linear light, which is exact for greys.
_TO_RGB = {
    8: [[1, -1, 1], [1, 1, 0], [1, -1, -1]],  # YCgCo
    10: [[1, 0, 1.356], [1, -0.154, -0.525], [1, 1.761, 0]],  # BT.2020 with constant luminance
    14: [[1, 0.09, 0.637], [1, -0.132, -0.246], [1, 0.631, -0.353]],  # ICtCp
}


def open_video(file: BinaryIO, limits: Limits, demuxer: str) -> Container:
    def reopen() -> InputContainer:
        """Each pass has a demuxer of its own: not all of them find their way back to the start."""
        file.seek(0)
        options = {
            "protocol_whitelist": "none",
            "max_pixels": str(limits.pixels),
            "merge_pmt_versions": "1",  # Joined recordings may each number their streams anew.
        }
        return av.open(
            file, "r", format=demuxer, options=options, io_open=_refuse, metadata_errors="replace"
        )

    notes: list[str] = []
    with reopen() as video:
        joined = packets.is_joined(video, _stream(video, limits), limits.seconds)

    def read(
        video: InputContainer, stream: av.VideoStream, start: float
    ) -> Iterator[packets.Packet]:
        """From a key frame near the second `start`."""
        origin = packets.origin(video)
        if joined:  # Its own times are no guide to a place in it.
            return dropwhile(
                lambda p: start > 0 and not (p.is_keyframe and packets.span(p, origin)[1] > start),
                packets.rejoin(packets.demux(video, stream), limits.seconds),
            )
        if start > 0 and stream.time_base:
            with suppress(av.FFmpegError):  # Then it is read from its beginning.
                video.seek(round((origin + start) / stream.time_base), stream=stream)
        return packets.demux(video)

    def details() -> FileDetails:
        with reopen() as video:
            stream, origin = _stream(video, limits), packets.origin(video)
            found = camera.from_video_tags(stream.metadata | video.metadata, notes)
            if joined or not (seconds := packets.stated_length(video)):
                seconds = max([0, *(packets.span(p, origin)[1] for p in read(video, stream, 0))])
            return found.model_copy(update={"seconds": round(seconds, 3)})

    def sources(start: float, pace: float = 0) -> Iterator[Source]:
        for run_up in _RUN_UP_SECONDS:
            with reopen() as video:
                stream = _stream(video, limits)
                promised = 0 if joined else packets.promised_length(video, stream)
                found = read(video, stream, start - run_up)
                decoded = packets.decode(video, stream, found, promised, notes)
                frames = _frames(decoded, stream, packets.origin(video), pace)
                first = next(frames, None)
                if run_up >= start or (first and (first.seconds or 0) <= start):
                    yield from from_second(chain([first] if first else [], frames), start)
                    return

    skim = partial(sources, pace=_PACE_SECONDS)
    return Container(sources, details, holds_more=True, skim=skim, pace=_PACE_SECONDS, notes=notes)


def _refuse(*_: object) -> NoReturn:
    raise PermissionError("it refers to another file")


def _stream(video: InputContainer, limits: Limits) -> av.VideoStream:
    """The largest video stream, leaving aside an album's cover."""
    streams = [s for s in video.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams and video.streams.audio:
        raise LookalikeError("not_a_picture", "The file holds only sound.")
    if not (known := [stream for stream in streams if stream.codec_context]):
        raise OSError("it has no video that can be decoded")
    stream = max(known, key=lambda each: each.width * each.height)
    limits.check_size((stream.width, stream.height))
    stream.codec_context.options = {"max_pixels": str(limits.pixels)}
    stream.codec_context.thread_count = 1  # Every core has a worker of its own.
    return stream


def _frames(
    decoded: Iterator[av.VideoFrame], stream: av.VideoStream, origin: float, pace: float
) -> Iterator[Source]:
    """With a `pace`, only the first of each stretch of that many seconds.

    Frames that no other depends on are then not even decoded, unless there are too few to spare.
    """
    if pace * (stream.guessed_rate or 0) >= 2:
        stream.codec_context.skip_frame = "NONREF"
    latest, scaler = -1.0, VideoReformatter()
    stretch, tick = float(stream.sample_aspect_ratio or 1), float(stream.time_base or 0)
    for frame in decoded:
        # In an AVI, the frames' own times are out of order.
        seconds = max(0, round((frame.best_effort_timestamp or 0) * tick - origin, 3))
        if (seconds // pace > latest // pace) if pace else seconds > latest:
            latest = seconds
            size, turns = (round(frame.width * stretch), frame.height), _turns(frame)
            yield Source(
                Frame(size[::-1] if "transpose" in turns else size),
                CodePoints(frame.color_primaries, frame.color_trc),
                partial(_load, scaler, frame, size, turns),
                seconds=seconds,
                lasts=frame.duration * tick,
            )


def _turns(frame: av.VideoFrame) -> list[str]:
    """The filters that do what its display matrix asks: (x, y) goes to (ax + cy, bx + dy)."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return []
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    sideways = abs(b) > abs(a)
    across, down = (c, b) if sideways else (a, d)
    needed = {"transpose": sideways, "hflip": across < 0, "vflip": down < 0}
    return [name for name in needed if needed[name]]


def _load(
    scaler: VideoReformatter,
    frame: av.VideoFrame,
    size: tuple[int, int],
    turns: list[str],
    reduction: int,
) -> Raster:
    width, height = (max(1, length // reduction) for length in size)
    stand_in = None if frame.colorspace in _SCALABLE else Colorspace.DEFAULT
    # An interlaced frame weaves two moments together. One of them is kept, and stretched.
    scaled = scaler.reformat(
        _filtered(frame, ["field"] if frame.interlaced_frame else []),
        width,
        height,
        "yuv444p" if frame.colorspace in _TO_RGB else "rgb24",
        src_colorspace=stand_in,
        dst_colorspace=stand_in,
        dst_color_range=ColorRange.JPEG,
        interpolation="AREA",
        threads=1,
    )
    pixels: Array = np.ascontiguousarray(_filtered(scaled, turns).to_ndarray(channel_last=True))
    if frame.colorspace in _TO_RGB:
        weights = np.array(_TO_RGB[frame.colorspace], float)
        pixels = cv2.transform(pixels, np.column_stack([weights, weights @ (0, -128, -128)]))
    return Raster(pixels)


def _filtered(frame: av.VideoFrame, filters: list[str]) -> av.VideoFrame:
    if not filters:
        return frame
    graph = Graph()
    graph.threads = 1
    source = graph.add_buffer(
        width=frame.width, height=frame.height, format=frame.format, time_base=Fraction(1)
    )
    graph.link_nodes(source, *map(graph.add, [*filters, "buffersink"])).configure()
    graph.vpush(frame)
    return graph.vpull()
