"""`python -m lookalike.signals.embedding.model CACHE MODEL`, which `CachedModel.request` starts."""

import sys
from pathlib import Path

from lookalike.signals.embedding.model.cache import CachedModel
from lookalike.signals.embedding.model.preparation import prepare

prepare(CachedModel(Path(sys.argv[1]), sys.argv[2]))
