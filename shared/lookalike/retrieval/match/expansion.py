"""Query expansion: the keypoints of verified matches are added to the query's.

They show the object from other sides and in other light, and so reach pictures that share little
with the query (Chum et al., 2007). Signatures are merged by majority (Tolias and Jégou, 2014).
"""

from collections.abc import Mapping

import numpy as np

from lookalike.retrieval.match.asmk import aggregate
from lookalike.retrieval.match.correspondences import QueryView, SignedKeypoints
from lookalike.retrieval.match.transforms import inside, move_keypoints, move_points
from lookalike.retrieval.match.verdicts import Finding

_MOST_MATCHES = 5
_MOST_ADDED = 1500
_LEAST_SUPPORT = 5.0


def expand(
    view: QueryView, findings: Mapping[int, Finding], keypoints: Mapping[int, SignedKeypoints]
) -> QueryView | None:
    """A view with the best matches' words, and with both their keypoints and the query's.

    `findings` and their `keypoints` go by row. None if no finding can be used: a duplicate adds
    nothing new, and a mirror image's signatures cannot be mirrored back.
    """
    matches = [
        (row, finding)
        for row, finding in findings.items()
        if finding.verdict == "match" and finding.support >= _LEAST_SUPPORT and not finding.mirrored
    ]
    matches = sorted(matches, key=lambda match: -match[1].support)[:_MOST_MATCHES]
    if not matches:
        return None
    added = []
    for row, finding in matches:
        stored = keypoints[row]
        # Only from within the outline, or the search would drift to the match's background.
        outline = move_points(finding.transform, finding.outline)
        within = inside(outline, stored.geometry[:, :2])
        rows = np.flatnonzero(within)[: _MOST_ADDED // len(matches)]
        geometry = move_keypoints(np.linalg.inv(finding.transform), stored.geometry[rows])
        frame = view.keypoints.frame
        added.append(SignedKeypoints(frame, geometry, stored.words[rows], stored.signatures[rows]))
    words = np.concatenate([each.words[:, 0] for each in added])
    signatures = np.concatenate([each.signatures for each in added])
    bits = np.unpackbits(signatures.view(np.uint8), axis=1).astype(np.float32) - 0.5
    # A little more weight for the better matches breaks ties.
    bits *= np.linspace(1.1, 1, len(bits), dtype=np.float32)[:, None]
    return QueryView(view.keypoints.extended(added), *aggregate(words, bits), view.from_query)
