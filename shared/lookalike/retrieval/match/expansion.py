"""Query expansion: verified matches lend the query their keypoints (Chum et al., 2007).

They show the object from other sides and in other light, and so reach pictures that share little
with the query itself. Signatures are merged by majority, as in Tolias and Jégou (2014).
"""

from collections.abc import Mapping

import numpy as np

from lookalike.retrieval.match.asmk import aggregate
from lookalike.retrieval.match.correspondences import QueryView, SignedKeypoints
from lookalike.retrieval.match.transforms import inside, move_keypoints, move_points
from lookalike.retrieval.match.verdicts import Finding

_LENDERS = 5
_KEYPOINTS = 1500
_LEAST_SUPPORT = 5.0


def expand(
    view: QueryView, findings: Mapping[int, Finding], keypoints: Mapping[int, SignedKeypoints]
) -> QueryView | None:
    """A view whose words are those lent, and whose keypoints are the query's and those lent.

    `findings` and their `keypoints` go by row. None if no finding has anything to lend. A
    duplicate has nothing new, and a mirror image's signatures cannot be mirrored back.
    """
    lenders = [
        (row, finding)
        for row, finding in findings.items()
        if finding.verdict == "match" and finding.support >= _LEAST_SUPPORT and not finding.mirrored
    ]
    lenders = sorted(lenders, key=lambda lender: -lender[1].support)[:_LENDERS]
    if not lenders:
        return None
    loans = []
    for row, finding in lenders:
        stored = keypoints[row]
        # Only from within the outline, or the search would drift to the match's background.
        outline = move_points(finding.transform, finding.outline)
        rows = np.flatnonzero(inside(outline, stored.geometry[:, :2]))[: _KEYPOINTS // len(lenders)]
        geometry = move_keypoints(np.linalg.inv(finding.transform), stored.geometry[rows])
        frame = view.keypoints.frame
        loans.append(SignedKeypoints(frame, geometry, stored.words[rows], stored.signatures[rows]))
    words = np.concatenate([loan.words[:, 0] for loan in loans])
    signatures = np.concatenate([loan.signatures for loan in loans])
    bits = np.unpackbits(signatures.view(np.uint8), axis=1).astype(np.float32) - 0.5
    # A little more say for the better matches breaks ties.
    bits *= np.linspace(1.1, 1, len(bits), dtype=np.float32)[:, None]
    return QueryView(view.keypoints.extended(loans), *aggregate(words, bits), view.from_query)
