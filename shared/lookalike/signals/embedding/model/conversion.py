"""From SigLIP 2's published files to a converted model that is known to work on this processor."""

import io
import json
import shutil
from collections.abc import Callable, Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import skimage.data
from safetensors import safe_open

from lookalike.compute.arrays import Array
from lookalike.signals.embedding.model import LEAST_COSINE
from lookalike.signals.embedding.model.converted import (
    TEXT,
    TOKEN_CODES,
    TOKEN_SCALES,
    TOKENIZER,
    VISION,
    ConvertedModel,
    Tower,
    patches,
    session_options,
)
from lookalike.signals.embedding.model.siglip import (
    Rounding,
    TowerConfig,
    TowerGraph,
    quantise_rows,
    write_text,
    write_vision,
)
from lookalike.vision.picture import Picture

CONFIG, WEIGHTS = "config.json", "model.safetensors"
PUBLISHED_FILES = (CONFIG, WEIGHTS, TOKENIZER)

# If neither agrees with floats, the floats are kept.
BITS = (8, 7)
_TEXTS = ("a dog on a beach", "Zwei Kinder spielen im Schnee, vor einem roten Haus.", "夜の街")
_TOKEN_TABLE = "text_model.embeddings.token_embedding.weight"
_ROWS_AT_ONCE = 8192


def is_convertible(config: dict[str, Any], files: Collection[str]) -> bool:
    """SigLIP 2 at a fixed resolution. The first SigLIP has another tokenizer."""
    towers = [TowerConfig(**config.get(f"{name}_config", {})) for name in ("vision", "text")]
    usual = all(tower.hidden_act == TowerConfig().hidden_act for tower in towers)
    return config.get("model_type") == "siglip" and usual and set(PUBLISHED_FILES) <= set(files)


def convert(source: Path, folder: Path) -> dict[str, int | None]:
    """Fill an empty `folder` for `ConvertedModel`. Gives each tower's bits, or None for floats."""
    config = json.loads((source / CONFIG).read_bytes())
    shutil.copyfile(source / TOKENIZER, folder / TOKENIZER)
    _write_token_table(source, folder)
    photos = [skimage.data.astronaut(), skimage.data.chelsea(), skimage.data.coffee()]  # type: ignore[no-untyped-call]

    def pictures(tower: Tower) -> list[Array]:
        return [patches(Picture.from_pixels(pixels), tower) for pixels in photos]

    def texts(tower: Tower) -> list[Array]:
        return [ConvertedModel(folder).token_vectors(text, tower) for text in _TEXTS]

    towers = {"vision": (VISION, write_vision, pictures), "text": (TEXT, write_text, texts)}
    return {
        name: _convert_tower(
            source, TowerConfig(**config.get(f"{name}_config", {})), folder / file, write, probes
        )
        for name, (file, write, probes) in towers.items()
    }


def _convert_tower(
    source: Path,
    config: TowerConfig,
    path: Path,
    write: Callable[[TowerGraph, Path], None],
    probes: Callable[[Tower], list[Array]],
) -> int | None:
    def weights(name: str) -> Array:
        # Opened for each tensor, so that what has been read does not stay in memory.
        with safe_open(source / WEIGHTS, "np") as published:
            return np.asarray(published.get_tensor(name), np.float32)

    def write_draft(rounding: Rounding | None, *, sampling: bool = False) -> None:
        with draft.with_suffix(".weights").open("wb") as file:
            write(TowerGraph(weights, config, file, rounding, sampling=sampling), draft)

    def in_floats() -> tuple[list[Array], Array, dict[str, Array]]:
        write_draft(None, sampling=True)
        unpacked = session_options(1)
        unpacked.add_session_config_entry("session.disable_prepacking", "1")
        tower = Tower(draft, unpacked)
        inputs = probes(tower)
        return inputs, np.stack([*map(tower, inputs)]), tower.samples(inputs)

    with TemporaryDirectory(dir=path.parent) as scratch:
        draft = Path(scratch) / path.name
        inputs, exact, samples = in_floats()
        for bits in (*(each for each in BITS if not saturates(each, draft)), None):
            write_draft(Rounding(bits, samples) if bits else None)
            _pack(draft, path)
            vectors = np.stack([*map(Tower(path, session_options(1)), inputs)])
            if np.vecdot(vectors, exact).min() >= LEAST_COSINE:
                break
    return bits


def saturates(bits: int, scratch: Path) -> bool:
    """Whether this processor gets the largest products wrong. It writes the file `scratch`.

    Without VNNI instructions, pairs of products are summed in 16 bits, which 8-bit weights can
    overflow. Few pictures make them do so, and so no sample of pictures can rule it out.
    """
    tokens, matrix = np.ones((8, 64), np.float32), np.ones((2, 64), np.float32)
    matrix[1, ::2] = 0
    graph = TowerGraph(lambda _: matrix, TowerConfig(), io.BytesIO(), Rounding(bits, {}))
    graph.save(scratch, (1, *tokens.shape), graph.affine("input", matrix, np.zeros(2, np.float32)))
    whole, half = Tower(scratch, session_options(1))(tokens)[:2]
    return not np.isclose(whole, 2 * half)


def _pack(draft: Path, path: Path) -> None:
    """Save a graph with its weights as this processor's kernels want them.

    Otherwise each process would rearrange them into a copy of its own.
    """
    options, weights = session_options(1), path.with_suffix(".weights")
    weights.unlink(missing_ok=True)
    options.optimized_model_filepath = str(path)
    configure = options.add_session_config_entry
    configure("session.optimized_model_external_initializers_file_name", weights.name)
    configure("session.save_external_prepacked_constant_initializers", "1")
    Tower(draft, options)


def _write_token_table(source: Path, folder: Path) -> None:
    """It is half of the published model, and a text needs a few of its rows."""
    blocks = []
    with safe_open(source / WEIGHTS, "np") as published:
        rows = published.get_slice(_TOKEN_TABLE).get_shape()[0]
    for start in range(0, rows, _ROWS_AT_ONCE):
        with safe_open(source / WEIGHTS, "np") as published:
            block = published.get_slice(_TOKEN_TABLE)[start : min(start + _ROWS_AT_ONCE, rows)]
        blocks.append(quantise_rows(block.astype(np.float32), 8))
    for name, parts in zip((TOKEN_CODES, TOKEN_SCALES), zip(*blocks, strict=True), strict=True):
        np.save(folder / name, np.concatenate(parts))
