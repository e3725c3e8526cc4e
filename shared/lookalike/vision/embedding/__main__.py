"""`python -m lookalike.vision.embedding CACHE MODEL`, which `CachedModel.request` starts."""

import sys
from pathlib import Path

from lookalike.vision.embedding.cache import CachedModel
from lookalike.vision.embedding.preparation import prepare

prepare(CachedModel(Path(sys.argv[1]), sys.argv[2]))
