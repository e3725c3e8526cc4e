"""Finding the pictures that show the same thing as a query, with evidence.

The inverted index ranks every picture. Candidates are then verified a batch at a time, for as long
as matches keep coming. Fingerprints add the copies that keypoints miss, and what has been verified
expands the query for one more round.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from lookalike.compute.arrays import Array
from lookalike.index.rows import Hit, Index, SharedArea, best_slots
from lookalike.retrieval.match.asmk import asmk_scores
from lookalike.retrieval.match.correspondences import SignedKeypoints, correspond
from lookalike.retrieval.match.expansion import expand
from lookalike.retrieval.match.fingerprints import propose_copies
from lookalike.retrieval.match.matcher import Matcher, QueryView, encode_keypoints, query_views
from lookalike.retrieval.match.transforms import inside, move_points
from lookalike.retrieval.match.verdicts import Finding, Trial
from lookalike.retrieval.match.verification import Consensus, align, find_consensus, unexplained
from lookalike.vision.keypoints import Keypoints
from lookalike.vision.picture import Picture

__all__ = ["MATCH_SCORE", "Matcher", "Matches", "encode_keypoints", "find_matches"]

MATCH_SCORE, DUPLICATE_SCORE = 0.6, 0.9
"""The lowest score of each verdict."""

_BATCH = 32
# The search ends after as many candidates with no match as were asked for, within these bounds.
_BARREN = (16, 96)
# How many candidates in a row may fail before the rest of a batch is given up.
_PATIENCE = 5
# The weight of consensus that unrelated photos reach one time in 10, and one time in 200.
_CHANCE_CONSENSUS, _LEAST_CONSENSUS = 0.5, 1.5
# In standard deviations. From 3 to 8, ukbench moves by less than 0.01.
_CONSENSUS_WORTH = 5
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
# People aim at what they mean: a cover in the background goes after the one in the middle.
_OFF_CENTRE = 0.6


@dataclass(frozen=True)
class Matches:
    hits: list[Hit]
    """The verified pictures, best first."""
    scores: Array
    """Each slot's unverified keypoint score, in standard deviations above the typical slot's."""
    truncated: bool
    """Whether the deadline cut verification short."""


def find_matches(
    index: Index,
    matcher: Matcher,
    keypoints: Keypoints,
    picture: Picture,
    *,
    allowed: Array,
    limit: int,
    deadline: float,
    preview: Callable[[int], Picture],
) -> Matches:
    """Up to `limit` verified pictures among the `allowed` slots.

    `deadline` is on the clock of `time.monotonic`, and `preview` opens a slot's thumbnail.
    """
    views = query_views(matcher, keypoints, picture)
    by_view = np.stack([asmk_scores(index, view.words, view.signatures) for view in views])
    # A few more than asked for are verified, since the order of verification is only a guess.
    search = _Search(index, picture, allowed, limit + _PATIENCE, deadline, preview)
    search.verify(views, by_view)
    search.compare_fingerprints()
    scores = by_view.max(axis=0)
    if not search.done() and (expanded := expand(index, views[0], search.findings)):
        scores += asmk_scores(index, expanded.words, expanded.signatures)
        search.verify_expanded(expanded, scores)
    hits = [_hit(index, picture, slot, finding) for slot, finding in search.findings.items()]
    hits.sort(key=lambda hit: -hit.score)
    standing = _standing(scores, search.consensus)
    if len(search.overlaid - search.findings.keys()) > max(len(hits), 1):
        # The keypoint scores say who else has this watermark, which is not what was asked.
        standing[:] = 0
    return Matches(hits[:limit], standing, search.truncated)


@dataclass
class _Search:
    """One query's progress."""

    index: Index
    picture: Picture
    allowed: Array
    wanted: int
    deadline: float
    preview: Callable[[int], Picture]
    findings: dict[int, Finding] = field(default_factory=dict)
    consensus: dict[int, float] = field(default_factory=dict)
    overlaid: set[int] = field(default_factory=set)
    """Candidates that turned out to share an overlay with the query, such as a watermark."""
    truncated: bool = False

    def done(self) -> bool:
        return len(self.findings) >= self.wanted or self._late()

    def verify(self, views: Sequence[QueryView], by_view: Array) -> None:
        """Go down the ranking until matches stop coming."""
        scores = by_view.max(axis=0)
        waiting = self.allowed & (scores > 0)
        waiting[list(self.findings)] = False
        barren = 0
        while barren < np.clip(self.wanted, *_BARREN) and waiting.any() and not self.done():
            batch = best_slots(scores, waiting, _BATCH)
            waiting[batch] = False
            self._verify_batch(batch, views, by_view[:, batch] >= _RIVAL_VIEW * scores[batch])
            for slot in batch.tolist():
                barren = 0 if slot in self.findings else barren + 1

    def verify_expanded(self, view: QueryView, scores: Array) -> None:
        """What is reached through other matches must not rank above the best of them."""
        direct = dict(self.findings)
        best = max(finding.support for finding in direct.values())
        self.verify([view], scores[None])
        for slot in self.findings.keys() - direct.keys():
            found = self.findings[slot]
            self.findings[slot] = replace(found, support=1 / (1 / found.support + 1 / best))

    def compare_fingerprints(self) -> None:
        failures = 0
        for slot, turn in zip(*propose_copies(self.index, self.picture, self.allowed), strict=True):
            copies = sum(map(_is_duplicate, self.findings.values()))
            if failures == _PATIENCE or copies >= self.wanted or self._late():
                return
            known = self.findings.get(int(slot))
            # A symmetric picture is also its own mirror image, but is not to be reported so.
            if known and _is_duplicate(known) and not (known.mirrored and turn < 4):
                continue
            finding = self._trial(int(slot)).judge_copy(turn)
            if finding and known:
                finding = replace(finding, inliers=known.inliers, support=known.support)
            if finding:
                self.findings[int(slot)] = finding
            failures = 0 if finding else failures + 1

    def _verify_batch(self, slots: Array, views: Sequence[QueryView], promising: Array) -> None:
        leads = []
        for slot, chosen in zip(slots.tolist(), promising.T, strict=True):
            trial = self._trial(slot)
            tried = [view for view, worthwhile in zip(views, chosen, strict=True) if worthwhile]
            found = [(v, find_consensus(correspond(v.keypoints, trial.stored))) for v in tried]
            weight = max(consensus.weight for _, consensus in found)
            if weight > _NEW_EVIDENCE * self.consensus.get(slot, 0):
                self.consensus[slot] = weight
                leads.append((weight, slot, trial, found))
        failures = 0
        for weight, slot, trial, found in sorted(leads, key=lambda lead: -lead[0]):
            if weight < _LEAST_CONSENSUS or failures == _PATIENCE or self.done():
                return
            best = None
            for view, consensus in found:
                if consensus.weight >= _RIVAL_VIEW * weight and not _is_duplicate(best):
                    best = _better(best, self._judge(slot, trial, view, consensus))
            if best:
                self.findings[slot] = best
            failures = 0 if best else failures + 1

    def _judge(
        self, slot: int, trial: Trial, view: QueryView, consensus: Consensus
    ) -> Finding | None:
        """Judge the best alignment, and the next if that fails: the first may be a watermark's."""
        for _ in range(2):
            alignment = align(consensus) if consensus.weight >= _LEAST_CONSENSUS else None
            if alignment is None:
                break
            if finding := trial.judge(alignment, alignment.transform @ view.from_query):
                return finding
            if not alignment.exact:
                break
            self.overlaid.add(slot)
            consensus = find_consensus(unexplained(consensus.pairs, alignment))
        return None

    def _trial(self, slot: int) -> Trial:
        stored = SignedKeypoints.stored(self.index, slot)
        return Trial(self.picture, stored, partial(self.preview, slot))

    def _late(self) -> bool:
        self.truncated = time.monotonic() > self.deadline
        return self.truncated


def _standing(scores: Array, consensus: Mapping[int, float]) -> Array:
    """Standard scores, raised where the geometry agrees in part."""
    # Quantiles, since the matches themselves would inflate a mean and a deviation.
    typical, high = np.quantile(scores[:: 1 + len(scores) // 4096], [0.5, 0.84])
    standing = ((scores - typical) / (high - typical + _LEAST_DEVIATION)).astype(np.float32)
    weights = np.array(list(consensus.values()))
    standing[list(consensus)] += _CONSENSUS_WORTH * np.maximum(weights - _CHANCE_CONSENSUS, 0)
    return np.asarray(standing)


def _is_duplicate(finding: Finding | None) -> bool:
    return finding is not None and finding.verdict == "duplicate"


def _better(upright: Finding | None, mirrored: Finding | None) -> Finding | None:
    if upright is None or mirrored is None:
        return upright or mirrored
    wins = _is_duplicate(mirrored) or mirrored.support > _MIRROR_MARGIN * upright.support
    return mirrored if wins else upright


def _hit(index: Index, picture: Picture, slot: int, finding: Finding) -> Hit:
    """A finding, scored and with its outlines in the pixels of both originals."""
    segment, row = index.locate(slot)
    size = segment.columns["original_size"][row]
    image_outline = move_points(finding.transform, finding.outline) * size.max()
    query_outline = finding.outline * max(picture.box[2:])
    evidence = SharedArea(
        finding.inliers,
        finding.mirrored,
        np.clip(query_outline, 0, picture.box[2:]) + picture.box[:2],
        np.clip(image_outline, 0, size),
    )
    centre = np.array([picture.box[2:]]) / 2
    support = finding.support * (1 if inside(query_outline, centre).all() else _OFF_CENTRE)
    strength = support / (support + _HALF_SUPPORT)
    if finding.verdict == "duplicate" and picture.box == (0, 0, picture.width, picture.height):
        return Hit(slot, DUPLICATE_SCORE + (1 - DUPLICATE_SCORE) * strength, "duplicate", evidence)
    return Hit(slot, MATCH_SCORE + (DUPLICATE_SCORE - MATCH_SCORE) * strength, "match", evidence)
