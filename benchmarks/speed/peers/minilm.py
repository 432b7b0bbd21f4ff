"""The usual encoder of other caches: all-MiniLM-L6-v2 in fp32 on onnxruntime."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

MODEL = "Xenova/all-MiniLM-L6-v2"


class MiniLM:
    dimension = 384

    def __init__(self):
        self._tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self._tokenizer.no_padding()
        options = onnxruntime.SessionOptions()
        # Spinning threads would take a core from whoever's turn is next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._model = onnxruntime.InferenceSession(
            hf_hub_download(MODEL, "onnx/model.onnx"), options
        )

    def to_embeddings(self, text, **_):
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        inputs = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        vector = self._model.run(None, inputs)[0][0].mean(0)
        return vector / np.linalg.norm(vector)
