"""Turns the published model into the files that `minilm` runs. Done once on each machine."""

import json
from base64 import b64decode
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors import safe_open
from sentencepiece import sentencepiece_model_pb2 as pieces_format

from askonce.encoders import files

_CONTRIB = "com.microsoft"
_ROWS_AT_ONCE = 8192
# A word this probable counts half in a fingerprint.
_HALF_WEIGHT_AT = 5e-5
_FINGERPRINT_WIDTH = 256


def convert(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    if (config["model_type"], tokenizer["model"]["type"]) != ("bert", "Unigram"):
        raise ValueError(
            f"{source} holds another kind of model than {files.MODEL}; "
            "load it with sentence-transformers and pass that object as the encoder"
        )
    (target / files.PIECES).write_bytes(_pieces(tokenizer))
    scores = np.array([score for _, score in tokenizer["model"]["vocab"]])
    # Markers, and the token for unknown characters, have no score: count them as common.
    chances = np.exp(np.where(scores < 0, scores, np.log(_HALF_WEIGHT_AT)))
    with safe_open(source / "model.safetensors", "np") as weights:
        onnx.save(_Graph(weights, config).model(), target / files.GRAPH)
        words = weights.get_tensor("embeddings.word_embeddings.weight")
    _save_tables(words[: len(chances)], chances, target)


def _pieces(tokenizer: dict[str, Any]) -> bytes:
    """The vocabulary for SentencePiece, which holds it in a fraction of the time and memory."""
    model = pieces_format.ModelProto()  # type: ignore[attr-defined]
    kind = model.SentencePiece
    kinds = {token["id"]: kind.CONTROL for token in tokenizer["added_tokens"]}
    kinds[tokenizer["model"]["unk_id"]] = kind.UNKNOWN
    for number, (piece, score) in enumerate(tokenizer["model"]["vocab"]):
        model.pieces.add(piece=piece, score=score, type=kinds.get(number, kind.NORMAL))
    steps = tokenizer["normalizer"].get("normalizers", [tokenizer["normalizer"]])
    model.normalizer_spec.precompiled_charsmap = b64decode(steps[0]["precompiled_charsmap"])
    return bytes(model.SerializeToString())


def _quantize(rows: NDArray[np.float32], top: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scales = np.maximum(np.abs(rows).max(axis=1), 1e-12) / top
    return np.rint(rows / scales[:, None]).astype(np.int8), scales.astype(np.float32)


def _save_tables(words: NDArray[np.float32], chances: NDArray[np.float64], target: Path) -> None:
    """Save the word vectors twice: for the transformer, and as the terms of a fingerprint.

    For fingerprints, the average word is taken off, the main axes are kept with the strongest
    ones damped, and each word's length is set by its rarity (Arora et al. 2017).
    """
    # Roots of the frequencies, so that the average is neither all commas nor all rare scripts.
    shares = np.sqrt(chances) / np.sqrt(chances).sum()
    centre = shares.astype(np.float32) @ words
    blocks = [slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(words), _ROWS_AT_ONCE)]
    spread = np.zeros((words.shape[1],) * 2)
    for block in blocks:
        centred = (words[block] - centre).astype(np.float64)
        spread += (centred.T * shares[block]) @ centred
    variances, axes = (part[..., -_FINGERPRINT_WIDTH:] for part in np.linalg.eigh(spread))
    # An axis comes with either sign, and every machine must pick the same one.
    axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])
    projection = (axes / variances**0.25).astype(np.float32)

    rarity = _HALF_WEIGHT_AT / (_HALF_WEIGHT_AT + chances)
    plain, word_scales = _join(_quantize(words[block], 127) for block in blocks)
    terms, _ = _join(_quantize((words[block] - centre) @ projection, 127) for block in blocks)
    lengths = np.concatenate([np.linalg.norm(terms[block], axis=1) for block in blocks])
    np.save(target / files.WORDS, plain)
    np.save(target / files.TERMS, terms)
    np.save(target / files.FACTORS, np.stack([word_scales, rarity / lengths]).astype(np.float32))


def _join(parts: Iterable[tuple[NDArray[Any], ...]]) -> list[NDArray[Any]]:
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


class _Graph:
    """BERT with mean pooling, from one text's word vectors on, in onnxruntime's fused operators.

    Weights are int8 with a scale for each output channel; activations are quantized as they come.
    """

    def __init__(self, weights: Any, config: dict[str, Any]) -> None:
        self._tensor = weights.get_tensor
        self._config = config
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []

    def model(self) -> onnx.ModelProto:
        places = self._tensor("embeddings.position_embeddings.weight")
        places = places + self._tensor("embeddings.token_type_embeddings.weight")[0]
        length = self._node("Shape", "words", start=1, end=2)
        start = np.zeros(1, np.int64)
        places = self._node("Slice", places[None], start, length, np.ones(1, np.int64))
        state = self._add_and_norm("words", places, "embeddings")
        for layer in range(self._config["num_hidden_layers"]):
            state = self._layer(state, f"encoder.layer.{layer}")
        mean = self._node("ReduceMean", state, axes=[1], keepdims=0)
        width, real = self._config["hidden_size"], onnx.TensorProto.FLOAT
        graph = helper.make_graph(
            self._nodes,
            "encoder",
            [helper.make_tensor_value_info("words", real, [1, "length", width])],
            [helper.make_tensor_value_info(mean, real, [1, width])],
            self._constants,
        )
        operators = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=operators, ir_version=8)

    def _layer(self, state: str, name: str) -> str:
        roles = (f"{name}.attention.self.{role}" for role in ("query", "key", "value"))
        parts = [self._dense(state, role) for role in roles]
        heads = self._config["num_attention_heads"]
        mixed = self._node("MultiHeadAttention", *parts, domain=_CONTRIB, num_heads=heads)
        mixed = self._dense(mixed, f"{name}.attention.output.dense")
        state = self._add_and_norm(mixed, state, f"{name}.attention.output")
        wide = self._node("Gelu", self._dense(state, f"{name}.intermediate.dense"), domain=_CONTRIB)
        return self._add_and_norm(
            self._dense(wide, f"{name}.output.dense"), state, f"{name}.output"
        )

    def _dense(self, state: str, name: str) -> str:
        # Seven bits: on x86 without VNNI, sums of full-range products saturate.
        weights, scales = _quantize(self._tensor(f"{name}.weight"), 63)
        bias = self._tensor(f"{name}.bias")
        return self._node(
            "DynamicQuantizeMatMul", state, weights.T, scales, "", bias, domain=_CONTRIB
        )

    def _add_and_norm(self, state: str, skipped: str, name: str) -> str:
        scale, bias = (self._tensor(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        epsilon = self._config["layer_norm_eps"]
        return self._node(
            "SkipLayerNormalization", state, skipped, scale, bias, domain=_CONTRIB, epsilon=epsilon
        )

    def _node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        output = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.ascontiguousarray(array), name))
        return name
