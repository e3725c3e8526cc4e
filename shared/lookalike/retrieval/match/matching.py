"""Finding the pictures that show the same thing as a query, with evidence.

The inverted index proposes candidates. They are then verified a batch at a time, for as long
as matches keep coming. Fingerprints add the copies that keypoints miss, and what has been verified
expands the query for one more round.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.shards import Ranked, Shards, count_owners
from lookalike.retrieval.hits import Hit, SharedArea, collapse
from lookalike.retrieval.match.asmk import Candidates, find_candidates, score_keypoints
from lookalike.retrieval.match.correspondences import QueryView, SignedKeypoints, correspond
from lookalike.retrieval.match.expansion import expand
from lookalike.retrieval.match.fingerprints import propose_copies
from lookalike.retrieval.match.matcher import Matcher, encode_keypoints, query_views
from lookalike.retrieval.match.transforms import inside, move_points
from lookalike.retrieval.match.verdicts import Embed, Finding, Probe, Trial
from lookalike.retrieval.match.verification import (
    FEWEST_INLIERS,
    Consensus,
    align,
    find_consensus,
    unexplained,
)
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.picture import Picture

__all__ = [
    "MATCH_SCORE",
    "Matcher",
    "Matches",
    "Probe",
    "as_confirmed",
    "encode_keypoints",
    "find_matches",
]

MATCH_SCORE, DUPLICATE_SCORE = 0.6, 0.9
"""The lowest score of each verdict."""

_JUST_BELOW = 0.001
_STORED = ("original_size", "keypoint_geometry", "keypoint_words", "keypoint_signatures")
_BATCH = 32
# How many files the index proposes, beyond those asked for.
_SPARE_CANDIDATES = 128
# A small query may be a detail of a stored picture, which then has few postings for it, and none
# for its finest keypoints. So between these sides, it asks by fewer words for more candidates.
_QUERY_SIDES = (160, 640)
# The search ends after as many unmatched candidates in a row as were asked for, or this many.
_MOST_UNMATCHED = 96
# How many candidates in a row may fail before the rest of a batch is given up.
_MOST_FAILURES = 5
# The weight of consensus that unrelated photos reach one time in 10.
_CHANCE_CONSENSUS = 0.5
# Standard deviations for each unit of consensus. From 3 to 8, ukbench moves by less than 0.01.
_CONSENSUS_WEIGHT = 5
# A fifth of a usual deviation, for collections too small to have one.
_LEAST_DEVIATION = 2e-5
# A candidate is judged again if the expanded query multiplies its consensus by this.
_NEW_EVIDENCE = 1.3
# A view is tried when it has this share of the better view's score.
_RIVAL_VIEW = 0.4
# A mirror image must have this much more support than the picture as it stands.
_MIRROR_MARGIN = 1.25
# The support that earns half of a verdict's range of scores.
_HALF_SUPPORT = 30
# Scales the support of a match that misses the query's centre, since it is likely background.
_OFF_CENTRE = 0.6


@dataclass(frozen=True)
class Matches:
    hits: list[Hit]
    """The verified pictures, best first. `duplicate` means only that thumbnails do not differ."""
    standing: Ranked
    """The candidates' unverified keypoint scores, in standard deviations above a typical row's."""
    among: int
    """The number of rows that were searched."""
    truncated: bool
    """Whether the deadline cut verification short."""
    standing_of: Callable[[Array], Ranked] = lambda _: Ranked()
    """The standing of one or more other rows, which the postings did not propose."""


def find_matches(
    shards: Shards,
    matcher: Matcher,
    keypoints: Keypoints,
    probe: Probe,
    *,
    limit: int,
    deadline: float,
    preview: Callable[[int], Picture],
    embed: Embed = lambda _: None,
) -> Matches:
    """Up to `limit` verified pictures.

    `deadline` is on the clock of `time.monotonic`, and `preview` opens a row's thumbnail.
    """
    picture = probe.picture
    views = query_views(matcher, keypoints, picture)
    # A few more than asked for are verified, since the order of verification is only a guess.
    search = _Search(shards, probe, limit + _MOST_FAILURES, deadline, preview, embed)
    size = np.clip(max(picture.box[2:]), *_QUERY_SIDES) / max(_QUERY_SIDES)
    count = limit + round(_SPARE_CANDIDATES / size)
    candidates = first = find_candidates(shards, views, count, size=size)
    search.verify(views, candidates)
    search.compare_fingerprints()
    if not search.done() and (expanded := expand(views[0], search.findings, search.stored)):
        reached = find_candidates(shards, [expanded], count, candidates.rows)
        candidates = reached.plus(candidates)
        search.verify_expanded(expanded, candidates)
    hits = [_hit(search.sizes[row], picture, row, found) for row, found in search.findings.items()]
    best = collapse(shards, sorted(hits, key=lambda hit: -hit.score), limit)
    standing = _standing(candidates, search.consensus)
    if len(search.overlaid - search.findings.keys()) > max(len(hits), 1):
        # Most candidates share only a watermark with the query, so their scores are of no use.
        return Matches(best, Ranked(), first.among, search.truncated)

    def standing_of(rows: Array) -> Ranked:
        by_view = score_keypoints(shards, views, rows)
        return _standing(replace(first, rows=rows, by_view=by_view), {})

    return Matches(best, standing, first.among, search.truncated, standing_of)


def as_confirmed(hit: Hit, duplicate: bool) -> Hit:
    """A verified hit, once the originals have told whether it is a duplicate."""
    if duplicate and hit.evidence:
        evidence, score = replace(hit.evidence, copy=True), max(hit.score, DUPLICATE_SCORE)
        return replace(hit, score=score, verdict="duplicate", evidence=evidence)
    if hit.verdict == "duplicate" and not (hit.evidence and hit.evidence.copy):
        return Hit(hit.row, MATCH_SCORE - _JUST_BELOW)
    # A near duplicate that was not confirmed still ranks above the other matches.
    return replace(hit, score=min(hit.score, DUPLICATE_SCORE - _JUST_BELOW), verdict="match")


@dataclass
class _Search:
    """One query's progress. Its mappings go by row."""

    shards: Shards
    query: Probe
    wanted: int
    deadline: float
    preview: Callable[[int], Picture]
    embed: Embed
    stored: dict[int, SignedKeypoints] = field(default_factory=dict)
    sizes: dict[int, Array] = field(default_factory=dict)
    findings: dict[int, Finding] = field(default_factory=dict)
    consensus: dict[int, float] = field(default_factory=dict)
    overlaid: set[int] = field(default_factory=set)
    """Candidates that turned out to share an overlay with the query, such as a watermark."""
    truncated: bool = False

    def done(self) -> bool:
        found = np.fromiter(self.findings, np.int64)
        return count_owners(self.shards, found) >= self.wanted or self._late()

    def verify(self, views: Sequence[QueryView], candidates: Candidates) -> None:
        """Go down the ranking until matches stop coming."""
        waiting = np.flatnonzero(~np.isin(candidates.rows, list(self.findings)))
        promising, unmatched = candidates.by_view >= _RIVAL_VIEW * candidates.scores, 0
        for start in range(0, len(waiting), _BATCH):
            if unmatched >= min(self.wanted, _MOST_UNMATCHED) or self.done():
                return
            batch = waiting[start : start + _BATCH]
            self._verify_batch(candidates.rows[batch], views, promising[:, batch])
            for row in candidates.rows[batch].tolist():
                unmatched = 0 if row in self.findings else unmatched + 1

    def verify_expanded(self, view: QueryView, candidates: Candidates) -> None:
        """What is reached through other matches must not rank above the best of them."""
        direct = dict(self.findings)
        best = max(finding.support for finding in direct.values())
        self.verify([view], candidates)
        for row in self.findings.keys() - direct.keys():
            found = self.findings[row]
            self.findings[row] = replace(found, support=1 / (1 / found.support + 1 / best))

    def compare_fingerprints(self) -> None:
        failures = 0
        rows, turns = propose_copies(self.shards, self.query.thumbnail, self.wanted + _BATCH)
        self._fetch(rows)
        for row, turn in zip(rows, turns, strict=True):
            duplicates = sum(map(_is_duplicate, self.findings.values()))
            if failures == _MOST_FAILURES or duplicates >= self.wanted or self._late():
                return
            known = self.findings.get(int(row))
            # A symmetric picture is also its own mirror image, but is not to be reported so.
            if known and _is_duplicate(known) and not (known.mirrored and turn < 4):
                continue
            trial = self._trial(int(row))
            finding = None if known or row in self.overlaid else trial.as_copy(turn)
            if same := trial.as_duplicate(turn):
                # Dark or blank thumbnails look the same without being copies, so that needs proof.
                finding = replace(same, copy=bool(finding or known))
            if finding and known:
                finding = replace(finding, inliers=known.inliers, support=known.support)
            if finding:
                self.findings[int(row)] = finding
            failures = 0 if finding else failures + 1

    def _verify_batch(self, rows: Array, views: Sequence[QueryView], promising: Array) -> None:
        self._fetch(rows)
        leads = []
        for row, chosen in zip(rows.tolist(), promising.T, strict=True):
            trial = self._trial(row)
            tried = [view for view, worthwhile in zip(views, chosen, strict=True) if worthwhile]
            found = [(v, find_consensus(correspond(v.keypoints, trial.stored))) for v in tried]
            weight = max(consensus.weight for _, consensus in found)
            if weight > _NEW_EVIDENCE * self.consensus.get(row, 0):
                self.consensus[row] = weight
                leads.append((weight, row, trial, found))
        failures = 0
        for weight, row, trial, found in sorted(leads, key=lambda lead: -lead[0]):
            if weight < _CHANCE_CONSENSUS or failures == _MOST_FAILURES or self.done():
                return
            if not any(_is_worth_aligning(consensus) for _, consensus in found):
                continue
            best = None
            for view, consensus in found:
                if consensus.weight >= _RIVAL_VIEW * weight and not _is_duplicate(best):
                    best = _better(best, self._judge(row, trial, view, consensus))
            if best:
                self.findings[row] = best
            failures = 0 if best else failures + 1

    def _judge(
        self, row: int, trial: Trial, view: QueryView, consensus: Consensus
    ) -> Finding | None:
        """Judge the best alignment, and the next if that fails: the first may be a background's."""
        for _ in range(2):
            alignment = align(consensus) if _is_worth_aligning(consensus) else None
            if alignment is None:
                break
            if finding := trial.judge(alignment, alignment.transform @ view.from_query):
                return finding
            if alignment.exact and len(alignment.inliers) >= FEWEST_INLIERS:
                self.overlaid.add(row)
            consensus = find_consensus(unexplained(consensus.pairs, alignment))
        return None

    def _fetch(self, rows: Array) -> None:
        if len(rows := np.setdiff1d(rows, list(self.stored))):
            index, slots = self.shards.fetch(rows, _STORED)
            self.sizes |= zip(rows.tolist(), index.take("original_size", slots), strict=True)
            for row, slot in zip(rows.tolist(), slots.tolist(), strict=True):
                self.stored[row] = SignedKeypoints.stored(index, slot)

    def _trial(self, row: int) -> Trial:
        return Trial(self.query, self.stored[row], partial(self.preview, row), self.embed)

    def _late(self) -> bool:
        self.truncated = time.monotonic() > self.deadline
        return self.truncated


def _standing(candidates: Candidates, consensus: Mapping[int, float]) -> Ranked:
    """Standard scores, raised where the geometry agrees in part."""
    standing = (candidates.scores - candidates.typical) / (candidates.deviation + _LEAST_DEVIATION)
    weights = np.array([consensus.get(row, 0) for row in candidates.rows.tolist()])
    standing += _CONSENSUS_WEIGHT * np.maximum(weights - _CHANCE_CONSENSUS, 0)
    return Ranked(candidates.rows, standing).take(np.argsort(-standing, kind="stable"))


def _is_worth_aligning(consensus: Consensus) -> bool:
    return consensus.weight >= _CHANCE_CONSENSUS and consensus.members.sum() >= consensus.needed


def _is_duplicate(finding: Finding | None) -> bool:
    return finding is not None and finding.verdict == "duplicate"


def _better(upright: Finding | None, mirrored: Finding | None) -> Finding | None:
    if upright is None or mirrored is None:
        return upright or mirrored
    wins = _is_duplicate(mirrored) or mirrored.support > _MIRROR_MARGIN * upright.support
    return mirrored if wins else upright


def _hit(size: Array, picture: Picture, row: int, finding: Finding) -> Hit:
    """A finding, scored and with its outlines in the pixels of both originals."""
    image_outline = move_points(finding.transform, finding.outline) * size.max()
    query_outline = finding.outline * max(picture.box[2:])
    evidence = SharedArea(
        finding.inliers,
        finding.mirrored,
        finding.copy,
        np.clip(query_outline, 0, picture.box[2:]) + picture.box[:2],
        np.clip(image_outline, 0, size),
    )
    centre = np.array([picture.box[2:]]) / 2
    support = finding.support * (1 if inside(query_outline, centre).all() else _OFF_CENTRE)
    strength = support / (support + _HALF_SUPPORT)
    if finding.verdict == "duplicate" and picture.box == (0, 0, picture.width, picture.height):
        return Hit(row, DUPLICATE_SCORE + (1 - DUPLICATE_SCORE) * strength, "duplicate", evidence)
    return Hit(row, MATCH_SCORE + (DUPLICATE_SCORE - MATCH_SCORE) * strength, "match", evidence)
