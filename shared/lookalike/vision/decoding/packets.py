"""A video's packets on one clock that runs forwards, and which of its seconds cannot be read."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice, pairwise, takewhile
from typing import Any, TypeAlias

import av
from av.container import InputContainer

Packet: TypeAlias = "av.Packet[Any]"

# Frames are stored out of order, so a step in time is a gap only if it exceeds both of these.
_GAP_SECONDS, _GAP_FRAMES = 1, 20
# More than a container puts between two packets.
_GAP_BYTES = 4096
# To find a join, the clock is read at positions that grow by this factor. It is under 2, so at the
# first position after a join the new recording is younger than the old one was at the position
# before, and the clock reads less.
_FIRST_LOOK_BYTES, _LOOK_FACTOR = 1024, 1.5
# A position inside a frame may be given the time of a neighbour.
_JITTER_SECONDS = 0.25
_REPEAT_NOTE = "Its clock starts again, and the frames that repeat a time are left out."


def origin(video: InputContainer) -> float:
    """The time that players show as 0."""
    return (video.start_time or 0) / av.time_base


def stated_length(video: InputContainer) -> float:
    """In seconds, or 0: a recording from a browser does not state it."""
    length = (video.duration or 0) / av.time_base
    states_its_end = video.format.name in ("matroska", "asf") and length > origin(video)
    return length - origin(video) * states_its_end


def promised_length(video: InputContainer, stream: av.VideoStream) -> float:
    """The seconds it had when whole. For an AVI that is cut short, FFmpeg gives what is left."""
    is_avi = video.format.name == "avi"
    return float(stream.frames * (stream.time_base or 0)) if is_avi else stated_length(video)


def span(packet: Packet, zero: float) -> tuple[float, float]:
    """The seconds after `zero` at which it starts and ends."""
    start = (packet.dts or 0) if packet.pts is None else packet.pts
    tick = float(packet.time_base or 0)
    return start * tick - zero, (start + (packet.duration or 0)) * tick - zero


def demux(video: InputContainer, *streams: av.VideoStream) -> Iterator[Packet]:
    """The packets of `streams`, or of all streams, up to the first error."""
    with suppress(av.FFmpegError):
        while True:
            # In a long damaged stretch, the demuxer of MPEG-TS pauses, and has to be asked again.
            with suppress(av.error.BlockingIOError):
                yield from (each for each in video.demux(*streams) if each.size or each.pts)
                return


def is_joined(video: InputContainer, stream: av.VideoStream, longest: float) -> bool:
    """Whether its clock goes back, or leaps by more than the `longest` seconds of any file.

    Recordings that were joined byte by byte do that. Only a little of the file is read to tell.
    """
    if video.format.name not in ("mpeg", "mpegts"):
        return False
    half, times = (video.size or 0) // 2, []
    steps = (round(_FIRST_LOOK_BYTES * _LOOK_FACTOR**n) for n in count())
    early = [0, *takewhile(lambda position: position < half, steps), half]
    with suppress(av.FFmpegError):
        for position in [*early, *(2 * half - position for position in early[::-3])]:
            video.seek(position, unsupported_byte_offset=True)
            times += [p.dts * p.time_base for p in islice(demux(video, stream), 1) if p.dts]
    return not all(-_JITTER_SECONDS < b - a <= longest for a, b in pairwise(times))


def rejoin(packets: Iterable[Packet], longest: float) -> Iterator[Packet]:
    """One stream's packets from its start, retimed so that each recording follows the last."""
    shift, last, lasts = 0, None, 0
    for packet in packets:
        if packet.dts is not None:
            step = 0 if last is None else packet.dts + shift - last
            if not 0 <= step * packet.time_base <= longest:
                shift += lasts - step
            packet.dts = last = packet.dts + shift
            lasts = packet.duration or 1
        if packet.pts is not None:
            packet.pts += shift
        yield packet


@dataclass
class _Gap:
    """What has passed since the last frame that was decoded, which ended at the second `start`."""

    start: float | None = None
    skipped_bytes: bool = False
    # A decoder does not report every error, so packets that give no frame are counted.
    unused_packets: int = 0

    @property
    def is_stuck(self) -> bool:
        return self.unused_packets > _GAP_FRAMES


def decode(
    video: InputContainer,
    stream: av.VideoStream,
    packets: Iterable[Packet],
    length: float,
    notes: list[str],
) -> Iterator[av.VideoFrame]:
    """The frames of `stream`. Damaged ones are passed over, as in a player, and `notes` says when.

    A frame may be held for long, so a gap in time is a loss only where bytes were left unused.
    """
    zero, gap, furthest, last_dts = origin(video), _Gap(), 0.0, None
    for packet, follows_skip in _with_skips(video, packets):
        start, end = span(packet, zero)
        gap.skipped_bytes |= follows_skip
        if packet.stream.type != "data":  # A timecode is one packet, as long as the whole file.
            furthest = max(furthest, end)
        if packet.stream_index != stream.index or not packet.size:
            continue
        if not (frames := _decode(stream, packet)):
            gap.unused_packets += not packet.is_discard  # What an edit has trimmed off is no loss.
            continue
        usual = max(_GAP_SECONDS, _GAP_FRAMES * (end - start))
        if (
            gap.start is not None
            and (gap.skipped_bytes or gap.is_stuck)
            and start > gap.start + usual
        ):
            notes.append(_gap_note(gap.start, start))
        if packet.dts is not None:
            if last_dts and (last_dts - packet.dts) * packet.time_base > usual:
                notes.append(_REPEAT_NOTE)
            last_dts = packet.dts
        gap = _Gap(max(gap.start or 0, end))
        yield from frames
    yield from _decode(stream, None)  # What the decoder has held back.
    # The sound may go on for longer than the pictures, so `furthest` counts it.
    length = max(length, furthest)
    if gap.start is not None and length > (gap.start if gap.is_stuck else furthest) + _GAP_SECONDS:
        notes.append(_gap_note(gap.start, length))


def _with_skips(video: InputContainer, packets: Iterable[Packet]) -> Iterator[tuple[Packet, bool]]:
    """Each packet, and whether the demuxer passed over damaged bytes to reach it."""
    # An MP4 is read by its index, to and fro.
    position, in_order = 0, video.format.name != "mov"
    for packet in packets:
        yield packet, in_order and (packet.pos or 0) - position > _GAP_BYTES
        position = (packet.pos or position) + packet.size


def _decode(stream: av.VideoStream, packet: "Packet | None") -> list[av.VideoFrame]:
    with suppress(av.FFmpegError):
        return stream.decode(packet)
    return []


def _gap_note(start: float, end: float) -> str:
    return f"Nothing could be read from {start:,.0f} s to {end:,.0f} s."
