"""SigLIP's two towers as ONNX graphs, written straight from the published weights.

The architecture is that of Zhai et al. (2023), which SigLIP 2 (Tschannen et al., 2025) keeps.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import external_data_helper, helper, numpy_helper
from pydantic import BaseModel

from lookalike.compute.arrays import Array

Weights = Callable[[str], Array]
"""Gives a published tensor by its name."""
Value = str | Array
"""A node's output, by its name, or a constant."""

_FUSED = "com.microsoft"
"""The domain of ONNX Runtime's own operators."""
_PAGE = 4096
# How much of the difference between channels moves from a layer's input into its matrix. Against
# floats, 1 - cosine is 0.0045 with none, 0.0022 at 0.5 and 0.0014 at 0.8.
_SMOOTHING = 0.8


class TowerConfig(BaseModel):
    """A published `config.json` leaves out whatever has these values."""

    num_hidden_layers: int = 12
    num_attention_heads: int = 12
    layer_norm_eps: float = 1e-6
    hidden_act: str = "gelu_pytorch_tanh"


@dataclass(frozen=True)
class Rounding:
    """Matrices become integers of `bits` bits, and what they multiply becomes bytes."""

    bits: int
    samples: Mapping[str, Array]
    """What each layer norm gave in floats, for a few inputs: shape (tokens, channels)."""


class TowerGraph:
    """A graph under construction. Its weights go to a file as they come, to bound its memory.

    With `sampling`, it also gives what each layer norm makes, under that norm's name.
    """

    def __init__(
        self,
        weights: Weights,
        config: TowerConfig,
        file: BinaryIO,
        rounding: Rounding | None,
        *,
        sampling: bool = False,
    ) -> None:
        self.weights, self._config, self._file = weights, config, file
        self._rounding, self._sampling = rounding, sampling
        self._sampled: list[str] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: Value, **attributes: Any) -> str:
        return self._add_node(kind, inputs, 1, attributes)[0]

    def split(self, x: str, pieces: int) -> list[str]:
        return self._add_node("Split", (x,), pieces, {"axis": -1, "num_outputs": pieces})

    def affine(self, x: str, matrix: Array, bias: Array) -> str:
        if self._rounding is None:
            return self.op("Add", self.op("MatMul", x, matrix.T), bias)
        codes, scales = quantise_rows(matrix, self._rounding.bits)
        return self.op("DynamicQuantizeMatMul", x, codes.T, scales, "", bias, domain=_FUSED)

    def linear(self, x: str, name: str) -> str:
        return self.affine(x, *self._parameters(name))

    def norm(self, x: str, name: str) -> str:
        return self._norm(x, *self._parameters(name))

    def norm_then_affine(self, x: str, name: str, matrix: Array, bias: Array) -> str:
        """A few channels are far larger than the rest, and would take up all of a byte's range.

        So the norm centres and evens them, and the matrix undoes that (Xiao et al., SmoothQuant).
        """
        gains, shifts = self._parameters(name)
        if self._rounding:
            sample = self._rounding.samples[name]
            middles, reaches = (sample.max(0) + sample.min(0)) / 2, np.ptp(sample, axis=0) / 2
            strengths = np.abs(matrix).max(axis=0) + 1e-5
            scales = (reaches + 1e-3) ** _SMOOTHING / strengths ** (1 - _SMOOTHING)
            gains, shifts = gains / scales, (shifts - middles) / scales
            matrix, bias = matrix * scales, bias + matrix @ middles
        normed = self._norm(x, gains, shifts)
        if self._sampling:
            self._nodes.append(helper.make_node("Identity", [normed], [name]))
            self._sampled.append(name)
        return self.affine(normed, matrix, bias)

    def attention(self, *query_key_value: Value) -> str:
        heads = self._config.num_attention_heads
        return self.op("MultiHeadAttention", *query_key_value, num_heads=heads, domain=_FUSED)

    def mlp(self, x: str, norm: str, name: str) -> str:
        widened = self.norm_then_affine(x, norm, *self._parameters(f"{name}.fc1"))
        hidden = self.op("FastGelu", widened, domain=_FUSED)
        if self._rounding is None:
            return self.linear(hidden, f"{name}.fc2")
        # A few tokens reach 1,000 here, where most stay under 16. Rounded on one scale, the rest
        # would vanish, and the cosine with floats be 0.8. So each token is brought to its own.
        matrix, bias = self._parameters(f"{name}.fc2")
        peaks = self.op("Max", self.op("ReduceMax", hidden, np.array([-1])), np.ones(1, np.float32))
        scaled = self.affine(self.op("Div", hidden, peaks), matrix, np.zeros_like(bias))
        return self.op("Add", self.op("Mul", scaled, peaks), bias)

    def transformer(self, x: str, name: str) -> str:
        for number in range(self._config.num_hidden_layers):
            layer = f"{name}.layers.{number}"
            thirds = [self._parameters(f"{layer}.self_attn.{part}_proj") for part in "qkv"]
            joined = map(np.concatenate, zip(*thirds, strict=True))
            projected = self.norm_then_affine(x, f"{layer}.layer_norm1", *joined)
            attended = self.linear(
                self.attention(*self.split(projected, 3)), f"{layer}.self_attn.out_proj"
            )
            x = self.op("Add", x, attended)
            x = self.op("Add", x, self.mlp(x, f"{layer}.layer_norm2", f"{layer}.mlp"))
        return x

    def save(self, path: Path, input_shape: tuple[int, ...], output: str) -> None:
        graph = helper.make_graph(
            self._nodes,
            path.stem,
            [helper.make_tensor_value_info("input", onnx.TensorProto.FLOAT, input_shape)],
            [
                helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
                for name in (output, *self._sampled)
            ],
            self._constants,
        )
        versions = [helper.make_opsetid("", 20), helper.make_opsetid(_FUSED, 1)]
        model = helper.make_model(graph, opset_imports=versions, ir_version=10)
        path.write_bytes(model.SerializeToString())

    def _norm(self, x: str, gains: Array, shifts: Array) -> str:
        return self.op("LayerNormalization", x, gains, shifts, epsilon=self._config.layer_norm_eps)

    def _parameters(self, name: str) -> tuple[Array, Array]:
        return self.weights(f"{name}.weight"), self.weights(f"{name}.bias")

    def _add_node(
        self, kind: str, inputs: tuple[Value, ...], outputs: int, attributes: dict[str, Any]
    ) -> list[str]:
        named = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        results = [f"node{len(self._nodes)}.{number}" for number in range(outputs)]
        self._nodes.append(helper.make_node(kind, named, results, **attributes))
        return results

    def _constant(self, value: Array) -> str:
        name = f"constant{len(self._constants)}"
        tensor = numpy_helper.from_array(np.ascontiguousarray(value), name)
        if value.nbytes >= _PAGE:
            offset, length = self._file.tell(), self._file.write(tensor.raw_data)
            location = Path(self._file.name).name
            external_data_helper.set_external_data(tensor, location, offset, length)
            tensor.ClearField("raw_data")
            # Protocol buffers free a field's memory only together with its message.
            tensor = onnx.TensorProto.FromString(tensor.SerializeToString())
        self._constants.append(tensor)
        return name


def write_vision(graph: TowerGraph, path: Path) -> None:
    """Its input is a picture's patches, row by row, each as (channel, y, x) from -1 to 1."""
    weights, start, head = graph.weights, "vision_model.embeddings", "vision_model.head"
    kernels = weights(f"{start}.patch_embedding.weight")
    places = weights(f"{start}.position_embedding.weight")
    # The first layer stays in floats: it does under 1% of the work, and rounding it costs the most.
    x = graph.op("MatMul", "input", kernels.reshape(len(kernels), -1).T)
    x = graph.op("Add", x, places + weights(f"{start}.patch_embedding.bias"))
    x = graph.transformer(x, "vision_model.encoder")

    matrix, bias = (weights(f"{head}.attention.in_proj_{kind}") for kind in ("weight", "bias"))
    width = len(kernels)
    probe = weights(f"{head}.probe") @ matrix[:width].T + bias[:width]
    both = graph.norm_then_affine(x, "vision_model.post_layernorm", matrix[width:], bias[width:])
    keys, values = graph.split(both, 2)
    x = graph.linear(graph.attention(probe, keys, values), f"{head}.attention.out_proj")
    x = graph.op("Add", x, graph.mlp(x, f"{head}.layernorm", f"{head}.mlp"))
    graph.save(path, (1, len(places), kernels[0].size), x)


def write_text(graph: TowerGraph, path: Path) -> None:
    """Its input is the token table's rows for a padded text. The table is kept outside it."""
    places = graph.weights("text_model.embeddings.position_embedding.weight")
    x = graph.transformer(graph.op("Add", "input", places), "text_model.encoder")
    last = graph.op("Gather", x, np.array([len(places) - 1]), axis=1)
    x = graph.linear(graph.norm(last, "text_model.final_layer_norm"), "text_model.head")
    graph.save(path, (1, *places.shape), x)


def quantise_rows(matrix: Array, bits: int) -> tuple[Array, Array]:
    """Signed integer codes as int8, and the float32 that each row's are to be multiplied by."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / (2 ** (bits - 1) - 1)
    return np.rint(matrix / scales[:, None]).astype(np.int8), scales.astype(np.float32)
