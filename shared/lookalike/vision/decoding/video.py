"""The frames of a video, through FFmpeg's libraries."""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import BinaryIO, NoReturn

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.reformatter import VideoReformatter

from lookalike.api.errors import LookalikeError
from lookalike.schemas import FileDetails
from lookalike.vision.decoding import camera
from lookalike.vision.decoding.colour import CodePoints
from lookalike.vision.decoding.geometry import Frame
from lookalike.vision.decoding.raster import Raster
from lookalike.vision.decoding.source import Container, Limits, Source, from_second

# FFmpeg is told the format, since among those that it would guess are playlists and scripts.
DEMUXERS = {
    "MP4": "mov",
    "MOV": "mov",
    "MKV": "matroska",
    "AVI": "avi",
    "MPEG": "mpeg",
    "MPEGTS": "mpegts",
    "WMV": "asf",
    "FLV": "flv",
    "OGG": "ogg",
}
_PACE_SECONDS = 0.2
# EXIF's orientations, by the quarter turns anticlockwise that make a frame upright.
_ORIENTATIONS = (1, 8, 3, 6)
# Some formats seek only roughly, and may land after the second that was asked for.
_RUN_UP_SECONDS = (0, 2, 16, math.inf)


def open_video(file: BinaryIO, limits: Limits, demuxer: str) -> Container:
    def reopen() -> InputContainer:
        """Each pass has a demuxer of its own: not all of them find their way back to the start."""
        file.seek(0)
        options = {"protocol_whitelist": "none", "max_pixels": str(limits.pixels)}
        return av.open(
            file, "r", format=demuxer, options=options, io_open=_refuse, metadata_errors="replace"
        )

    def details() -> FileDetails:
        with reopen() as video:
            stream = _stream(video, limits)
            found = camera.from_video_tags(stream.metadata | video.metadata)
            return found.model_copy(update={"seconds": round(_length(video, stream), 3)})

    def sources(start: float, pace: float = 0) -> Iterator[Source]:
        for run_up in _RUN_UP_SECONDS:
            with reopen() as video:
                frames = _frames(video, _stream(video, limits), start - run_up, pace)
                first = next(frames, None)
                if run_up >= start or (first and (first.seconds or 0) <= start):
                    yield from from_second(chain([first] if first else [], frames), start)
                    return

    skim = partial(sources, pace=_PACE_SECONDS)
    return Container(sources, details, holds_more=True, skim=skim, pace=_PACE_SECONDS)


def _refuse(*_: object) -> NoReturn:
    raise PermissionError("it refers to another file")


def _stream(video: InputContainer, limits: Limits) -> av.VideoStream:
    """The largest one, leaving aside an album's cover."""
    streams = [s for s in video.streams.video if not s.disposition & Disposition.attached_pic]
    if not streams:
        raise LookalikeError("not_an_image", "The file holds no video, perhaps only sound.")
    if not (known := [stream for stream in streams if stream.codec_context]):
        raise OSError("there is no decoder for its video")
    stream = max(known, key=lambda each: each.width * each.height)
    limits.check_size((stream.width, stream.height))
    stream.codec_context.options = {"max_pixels": str(limits.pixels)}
    stream.codec_context.thread_count = 1  # Every core has a worker of its own.
    return stream


def _origin(video: InputContainer) -> float:
    """The time that players show as 0."""
    return (video.start_time or 0) / av.time_base


def _length(video: InputContainer, stream: av.VideoStream) -> float:
    if video.duration:
        return video.duration / av.time_base
    # A recording from a browser does not state it.
    ends = (((p.pts or 0) + (p.duration or 0)) * p.time_base for p in _packets(video, stream))
    return max(0, float(max(ends, default=0)) - _origin(video))


def _packets(
    video: InputContainer, stream: av.VideoStream
) -> Iterator["av.Packet[av.VideoStream]"]:
    """As far as they go. The last is empty, which makes a decoder give up what it holds back."""
    with suppress(av.FFmpegError):
        yield from video.demux(stream)


def _frames(
    video: InputContainer, stream: av.VideoStream, start: float, pace: float
) -> Iterator[Source]:
    """From a key frame near the second `start`. Damaged ones are passed over, as in a player.

    With a `pace`, only the first of each stretch of that many seconds. Frames that no other depends
    on are then not even decoded.
    """
    if pace:
        stream.codec_context.skip_frame = "NONREF"
    origin, latest, scaler = _origin(video), -1.0, VideoReformatter()
    if start > 0 and stream.time_base:
        with suppress(av.FFmpegError):  # Then it is read from its beginning.
            video.seek(round((origin + start) / stream.time_base), stream=stream)
    stretch, tick = float(stream.sample_aspect_ratio or 1), float(stream.time_base or 0)
    for packet in _packets(video, stream):
        with suppress(av.FFmpegError):
            for frame in packet.decode():
                # In an AVI, the frames' own times are out of order.
                seconds = max(0, round((frame.best_effort_timestamp or 0) * tick - origin, 3))
                if (seconds // pace > latest // pace) if pace else seconds > latest:
                    latest, size = seconds, (round(frame.width * stretch), frame.height)
                    yield Source(
                        Frame(size, _ORIENTATIONS[round(frame.rotation / 90) % 4]),
                        CodePoints(frame.color_primaries, frame.color_trc),
                        partial(_load, scaler, frame, size),
                        seconds=seconds,
                        lasts=frame.duration * tick,
                    )


def _load(
    scaler: VideoReformatter, frame: av.VideoFrame, size: tuple[int, int], reduction: int
) -> Raster:
    width, height = (max(1, length // reduction) for length in size)
    scaled = scaler.reformat(frame, width, height, "rgb24", interpolation="AREA", threads=1)
    return Raster(scaled.to_ndarray())
