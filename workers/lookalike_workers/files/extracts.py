"""The signals of each part of a file: computed once, stored, and then read back."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, product
from typing import Any, TypeVar

from lookalike.api.errors import LookalikeError
from lookalike.api.regions import regions_of
from lookalike.old_formats.reading import had_other_first_part
from lookalike.schemas import CollectionSettings, Region
from lookalike.signals.essential import FEATURES, THUMBNAIL
from lookalike.signals.signal import Signal
from lookalike.storage.documents import Contents, PartRecord
from lookalike.storage.servers.blobs import MissingBlobError, in_parallel
from lookalike.storage.work.turns import TURN_SECONDS, WORK_PER_SEEK
from lookalike.vision.decoding import Media, Still
from lookalike.vision.decoding.shots import Seen
from lookalike.vision.features import Extract, Features
from lookalike.vision.moments import Timeline
from lookalike.vision.picture import Picture
from lookalike_workers.files.moments import TIMELINE, stored_timeline, stretch_of
from lookalike_workers.files.stored import StoredUpload, unless_unreadable
from lookalike_workers.signals.batches import Batches, DecodedPart
from lookalike_workers.signals.deferred import deferred_values
from lookalike_workers.signals.running import Runner

T = TypeVar("T")
Values = dict[str, Any]
"""One part's, by the name of their signal."""

# A turn also ends once its files have this many parts to encode.
_TURN_PARTS = 256
_PARTS_PER_READ = 32


def obtain_extract(upload: StoredUpload, settings: CollectionSettings, part: int = 0) -> Extract:
    """What is lacking of it is made."""
    runner = Runner(upload.collection.store, settings)
    values = Extraction(runner, [FEATURES, THUMBNAIL], seconds=math.inf).obtain(upload, part)
    return Extract(values[FEATURES.name], values[THUMBNAIL.name])


def stored_value(
    upload: StoredUpload, signal: Signal[T], settings: CollectionSettings, part: int
) -> T | None:
    kind = signal.kind(settings) or ""
    with suppress(MissingBlobError), upload.parsing(kind, part):
        return signal.load(upload.get(kind, part))
    return None


def obtain_features(
    parts: Sequence[tuple[StoredUpload, int]], settings: CollectionSettings
) -> list[Features | LookalikeError]:
    """The features of each upload's part, or why it has none."""

    def made(upload: StoredUpload, part: int) -> Features:
        return obtain_extract(upload, settings, part).features

    found = in_parallel(lambda each: stored_value(each[0], FEATURES, settings, each[1]), parts)
    return [f or or_error(partial(made, *each)) for f, each in zip(found, parts, strict=True)]


class Extraction:
    """One turn of computing and storing the signals that files lack.

    A batch is read at once and written at once, so that the store's delays overlap. A signal that
    is not essential is left out where it fails, or while its model is not ready. With `mend`, one
    that a damaged model may have made counts as lacking. A deferred one is otherwise only computed
    in a turn of its own.
    """

    def __init__(
        self,
        runner: Runner,
        signals: Iterable[Signal[Any]],
        *,
        mend: bool = False,
        seconds: float = TURN_SECONDS,
    ) -> None:
        self._runner, self._mend, self._deadline = runner, mend, time.monotonic() + seconds
        stored = (each.source or each for each in signals)
        self._kinds = {each: each.kind(runner.settings) or "" for each in stored}
        has_time = mend or not any(each.is_essential for each in self._kinds)
        due = (each for each in self._kinds if has_time or not each.is_deferred)
        self._ready = [each for each in due if not runner.status(each).progress]
        self._needed = [each for each in self._ready if not each.is_deferred]
        self._objects: dict[str, bytes] = {}
        """What this turn has read or made, by path."""
        self._present: set[str] = set()
        """The paths that need not be made."""
        self._unwritten: list[tuple[StoredUpload, str, bytes, int]] = []
        self._batches = Batches(runner, self._keep_value)

    def complete(self, uploads: Sequence[StoredUpload]) -> list[Contents | LookalikeError | None]:
        """What each file holds, once all its parts are stored. None if it needs another turn.

        The first file always gets further.
        """
        found: list[Contents | LookalikeError | None] = []
        parts = 0
        for upload, known in zip(uploads, in_parallel(self._find_stored, uploads), strict=True):
            waits = found and (self._is_over() or parts >= _TURN_PARTS)
            result = None if waits else or_error(partial(self._complete, upload, known))
            parts += len(result.parts) if isinstance(result, Contents) else 0
            found.append(result)
        self._write()
        return found

    def values(self, upload: StoredUpload, contents: Contents) -> Iterator[Values]:
        """Of all parts of a file that is complete, in order. Few are in memory at a time."""
        for start in range(0, len(contents.parts), _PARTS_PER_READ):
            numbers = range(len(contents.parts))[start : start + _PARTS_PER_READ]
            yield from in_parallel(partial(self._load, upload), numbers)

    def obtain(self, upload: StoredUpload, part: int) -> Values:
        self._read(upload, part, self._kinds)
        if self._lacking(upload, part):
            position = known.parts[part].position if (known := upload.contents()) else None
            with upload.open() as media:
                self._make(upload, part, media.still(position))
            self._write()
        return self._load(upload, part)

    def _find_stored(self, upload: StoredUpload) -> Contents | None:
        """Find out which objects exist. Those of a long file's later parts are only listed."""
        first, *rest = self._kinds
        # A new file costs one request.
        if not (self._read(upload, 0, [first]) or upload.upload.format):
            return None
        self._read(upload, 0, rest)
        known = upload.contents()
        if known and len(known.parts) > 1:
            blobs = upload.collection.store.blobs.walk(upload.path(""))
            self._present.update([blob.path for blob in blobs])
        doubted = [each for each in self._ready if self._mend and not each.is_essential]
        for signal, part in product(doubted, range(len(known.parts) if known else 0)):
            value = stored_value(upload, signal, self._runner.settings, part)
            if value is not None and not signal.is_sound(value, self._runner.status(signal)):
                self._present.discard(self._path(upload, signal, part))
        return known

    def _read(self, upload: StoredUpload, part: int, signals: Iterable[Signal[Any]]) -> bool:
        """Says whether any was there."""
        found = {}
        for signal in signals:
            with suppress(MissingBlobError):
                found[self._path(upload, signal, part)] = upload.get(self._kinds[signal], part)
        self._objects.update(found)
        self._present.update(found)
        return bool(found)

    def _path(self, upload: StoredUpload, signal: Signal[Any], part: int) -> str:
        return upload.path(self._kinds[signal], part)

    def _lacking(self, upload: StoredUpload, part: int) -> list[Signal[Any]]:
        failed = self._batches.failed
        wanted = (each for each in self._needed if (upload.number, each) not in failed)
        return [each for each in wanted if self._path(upload, each, part) not in self._present]

    def _is_over(self) -> bool:
        return time.monotonic() > self._deadline

    def _make_up_for(self, started: float) -> None:
        """Each turn must find its place in a file again, or decode all of a large picture.

        Working for longer than that has taken keeps it a small share of the whole.
        """
        now = time.monotonic()
        self._deadline = max(self._deadline, now + WORK_PER_SEEK * (now - started))

    def _complete(self, upload: StoredUpload, known: Contents | None) -> Contents | None:
        if upload.upload.format and not self._add_deferred(upload):
            return None
        lacking = [n for n in range(len(known.parts) if known else 0) if self._lacking(upload, n)]
        if known and not lacking and known.resume is None:
            return known
        signals = {signal for number in lacking for signal in self._lacking(upload, number)}
        if known and upload.upload.format and not any(each.is_essential for each in signals):
            return known if self._fill_in(upload, known, lacking) else None
        with upload.open() as media, self._batches.joined():
            contents = known or self._begin(upload, media)
            if not self._add(upload, lacking, partial(_picture, media, contents)):
                return None
            if contents.resume is not None:
                contents = self._go_on(upload, media, contents)
            # Regions come after all pages, so that an earlier release's parts keep their numbers.
            count, is_done = len(contents.parts), contents.resume is None
            if is_done and not upload.upload.format:
                contents = contents.but(parts=_with_regions(contents, media.limits.parts))
                added = range(count, len(contents.parts))
                is_done = self._add(upload, added, partial(_picture, media, contents))
            contents = contents.but(notes=tuple(dict.fromkeys([*contents.notes, *media.notes])))
        if contents != known:
            self._keep(upload, "parts", contents.dump())
        return contents if is_done else None

    def _add_deferred(self, upload: StoredUpload) -> bool:
        """False if the turn ends first."""
        records, regions = upload.upload.parts, defaultdict[int | None, dict[int, Region]](dict)
        for number, record in enumerate(records):
            if record.region:
                regions[record.page][number] = record.region
        # Regions come first, since their values may add to that of the whole.
        wholes = [n for n in range(upload.upload.part_count) if not upload.upload.part(n).region]
        numbers = [*chain(*regions.values()), *wholes]
        for signal in (each for each in self._ready if each.is_deferred):
            parts = [n for n in numbers if self._path(upload, signal, n) not in self._present]
            for part, value in deferred_values(upload, signal, self._runner, parts):
                record = upload.upload.part(part)
                within = {} if record.region else regions[record.page]
                known = [(box, self._value(upload, signal, n)) for n, box in within.items()]
                whole = signal.with_regions(value, known) if known else value
                content = signal.dump(whole, self._runner.settings)
                self._keep(upload, self._kinds[signal], content, part)
                if part != parts[-1] and self._is_over():
                    return False
        return True

    def _fill_in(self, upload: StoredUpload, contents: Contents, parts: Sequence[int]) -> bool:
        """An original that was left in place may be gone. Its thumbnails may then stand in."""
        with unless_unreadable(), upload.open() as media:
            return self._add(upload, parts, partial(_picture, media, contents))
        needing_original = (each for each in self._needed if not each.accepts_thumbnails)
        self._batches.failed.update((upload.number, each) for each in needing_original)
        return self._add(upload, parts, upload.thumbnail, is_thumbnail=True)

    def _add(
        self,
        upload: StoredUpload,
        parts: Sequence[int],
        picture_of: Callable[[int], Picture],
        *,
        is_thumbnail: bool = False,
    ) -> bool:
        """Compute what some parts lack. False if the turn ends first.

        It ends only once something has been made, or the next turn would get no further.
        """
        for number in parts:
            if lacking := self._lacking(upload, number):
                started = time.monotonic()
                picture = picture_of(number)
                if number == parts[0] != parts[-1]:
                    self._make_up_for(started)
                self._batches.add(DecodedPart(upload, number, picture, is_thumbnail), lacking)
                has_made = self._unwritten or any(each.is_essential for each in lacking)
                if number != parts[-1] and has_made and self._is_over():
                    return False
        return True

    def _begin(self, upload: StoredUpload, media: Media) -> Contents:
        media.limits.check_length(media.details, 1)
        first = media.still()
        if had_other_first_part(media.format, first.seconds):
            self._present -= {self._path(upload, signal, 0) for signal in self._kinds}
        self._make(upload, 0, first)
        part = record_of(first)
        resume = first.offset if part.position else None
        return Contents(
            file_format=media.format,
            details=media.details,
            has_description=True,
            parts=(part,),
            resume=resume,
        )

    def _go_on(self, upload: StoredUpload, media: Media, contents: Contents) -> Contents:
        """Find further parts until the file or the turn ends."""
        reached = contents.resume
        assert reached is not None
        parts, started, resume = list(contents.parts), time.monotonic(), None
        known = {part.offset for part in parts}
        seen = Seen(sorted(known), contents.seen)
        last = media.still(
            max((p for p in parts if p.offset <= reached), key=lambda p: p.offset).position
        )
        timelines: dict[int, Timeline] = defaultdict(Timeline)
        if last.seconds is not None:
            timelines[stretch_of(reached)] = stored_timeline(upload, stretch_of(reached))
            if last.seconds == reached:
                timelines[stretch_of(reached)].add(last.small.cells, reached)
        for step, (still, begins) in enumerate(media.walk(last, reached, seen)):
            if step == 0:
                self._make_up_for(started)
            if still.seconds is not None:
                timelines[stretch_of(still.seconds)].add(still.small.cells, still.seconds)
            if begins and still.offset not in known:
                media.limits.check_length(contents.details, len(parts) + 1)
                self._make(upload, len(parts), still)
                parts.append(record_of(still))
            if self._is_over():
                resume = still.offset
                break
        for stretch, timeline in timelines.items():
            self._keep(upload, TIMELINE, timeline.dump(), stretch)
        contents = contents.but(parts=tuple(parts), has_timeline=bool(timelines))
        return contents.but(resume=resume, seen=seen.earlier if resume else b"")

    def _make(self, upload: StoredUpload, part: int, still: Still) -> None:
        if lacking := self._lacking(upload, part):
            self._batches.add(DecodedPart(upload, part, still.indexed()), lacking)

    def _keep_value(self, signal: Signal[T], part: DecodedPart, value: T) -> None:
        settings, (upload, number, _, is_thumbnail) = self._runner.settings, part
        # A doubted value of the original is better than a thumbnail's, unless it is far off.
        doubted = stored_value(upload, signal, settings, number) if is_thumbnail else None
        if doubted is None or not signal.is_near(doubted, value):
            self._keep(upload, self._kinds[signal], signal.dump(value, settings), number)

    def _keep(self, upload: StoredUpload, kind: str, content: bytes, part: int = 0) -> None:
        self._objects[upload.path(kind, part)] = content
        self._present.add(upload.path(kind, part))
        self._unwritten.append((upload, kind, content, part))

    def _write(self) -> None:
        self._batches.finish()
        in_parallel(lambda each: StoredUpload.put(*each), self._unwritten)
        self._unwritten = []

    def _load(self, upload: StoredUpload, part: int) -> Values:
        values = {}
        for signal, kind in self._kinds.items():
            if signal.is_deferred and upload.path(kind, part) not in self._present:
                continue
            absent = () if signal.is_essential else (MissingBlobError,)
            with suppress(*absent):
                values[signal.name] = self._value(upload, signal, part)
        return values

    def _value(self, upload: StoredUpload, signal: Signal[T], part: int) -> T:
        with upload.parsing(kind := self._kinds[signal], part):
            return signal.load(self._objects.get(upload.path(kind, part)) or upload.get(kind, part))


def _picture(media: Media, contents: Contents, part: int) -> Picture:
    return media.still(contents.parts[part].position).indexed()


def _with_regions(contents: Contents, limit: int) -> tuple[PartRecord, ...]:
    """The pages share the room that the limit on parts leaves, so regions never fail a file."""
    if any(part.region for part in contents.parts):
        return contents.parts
    room = limit // len(contents.parts) - 1
    return contents.parts + tuple(
        part._replace(region=region)
        for part in contents.parts
        for region in regions_of(part.width, part.height, contents.details, room)
    )


def record_of(still: Still) -> PartRecord:
    return PartRecord(*still.size, still.page, still.seconds, still.region)


def or_error(work: Callable[[], T]) -> T | LookalikeError:
    """A fault of one file is its own result. An outage stops the whole batch."""
    try:
        return work()
    except LookalikeError as error:
        if error.temporary:
            raise
        return error
