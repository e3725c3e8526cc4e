"""Taking back what one job did, and nothing that was done after it.

An undo is a job like any other, whose own changes can be undone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property

from lookalike.storage.documents import Binned, NamedUpload, Upload
from lookalike.storage.files.catalog import Revision
from lookalike.storage.files.drafts import Draft
from lookalike.storage.files.edit_log import is_edited_since, reverted
from lookalike.storage.files.restoring import CHANGED_SINCE, bring_back
from lookalike.storage.work.jobs import FileOutcome, JobStore


@dataclass(frozen=True)
class Undo:
    """Its three methods are called in order, each for all of the job before the next."""

    done: JobStore
    """The job to take back."""
    sent: int

    def revert_edits(self, draft: Draft, items: Sequence[FileOutcome]) -> None:
        for item in items:
            ids = [item.id, *_later_ids(draft, item.identity)]
            for image_id in ids:
                before = draft.record(image_id)
                after = before.revised(lambda each: reverted(each, self.done.id, draft.job.id))
                if after != before:
                    draft.put(Revision(image_id, after), None)
                    draft.report_update(image_id)
            if item.status == "updated" and not any(draft.job.items(draft.tx, ids)):
                _skip(draft, item.id)

    def restore_binned(self, draft: Draft, pictures: Sequence[Binned]) -> None:
        for binned in pictures:
            # An upload that was replaced while it was queued has never been the id's picture.
            if binned.job == self.done.id and binned.upload.format:
                self._bring_back(draft, binned.picture, binned.picture)

    def take_out_indexed(self, draft: Draft, items: Sequence[FileOutcome]) -> None:
        for item in items:
            if not (landing := item.landing):
                continue
            record = draft.record(item.id)
            if landing.moved_from and (upload := _find(draft, item.id, landing.identity)):
                target = NamedUpload(landing.moved_from, upload.but(origin=landing.origin))
                self._bring_back(draft, NamedUpload(item.id, upload), target)
            # One that replaced another goes to the bin when that one is back, and not before.
            elif landing.replaced or not (record.current and self._is_as_left(draft, item.id)):
                _skip(draft, item.id)
            else:
                draft.put(Revision(item.id, record.but(current=None)), "undone")
                draft.job.record(draft.tx, FileOutcome(id=item.id, status="deleted"))

    def reaches(self, binned: Binned) -> bool:
        """Whether the job may have binned anything before this one. Machines' clocks may differ."""
        return binned.left_at > self._began - timedelta(days=1)

    def _bring_back(self, draft: Draft, old: NamedUpload, target: NamedUpload) -> None:
        if draft.record(target.id).latest is None or self._is_as_left(draft, target.id):
            bring_back(draft, old, target, self.sent)
        else:
            _skip(draft, target.id)

    def _is_as_left(self, draft: Draft, image_id: str) -> bool:
        """Whether an id has the picture that the job gave it. One that moves back may be edited."""
        (item,) = self.done.items(draft.job.store.reader, [image_id])
        record, landing = draft.record(image_id), item and item.landing
        upload = record.latest
        if not (landing and upload and upload is record.current):
            return False
        untouched = landing.moved_from or not is_edited_since(upload, self.done.id, self._began)
        return upload.identity == landing.identity and bool(untouched)

    @cached_property
    def _began(self) -> datetime:
        return datetime.fromtimestamp(self.done.state().created, UTC)


def _later_ids(draft: Draft, identity: int | None) -> list[str]:
    """Where a picture is now, if it has been moved."""
    entry = identity and draft.tx.get(draft.catalog.collection.key("moved"), str(identity))
    return [each for each, _ in draft.catalog.by_entry([int(entry)]).values()] if entry else []


def _find(draft: Draft, image_id: str, identity: int) -> Upload | None:
    """A picture under this id, also if another that has come back has just put it in the bin."""
    record = draft.record(image_id)
    last = draft.in_bin(max(record.bin, key=record.bin.__getitem__)) if record.bin else None
    found = [record.current, last.upload if last and last.job == draft.job.id else None]
    return next((each for each in found if each and each.identity == identity), None)


def _skip(draft: Draft, image_id: str) -> None:
    if draft.job.items(draft.tx, [image_id]) == [None]:
        draft.job.record(draft.tx, FileOutcome(id=image_id, status="skipped", error=CHANGED_SINCE))
