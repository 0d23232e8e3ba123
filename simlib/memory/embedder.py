"""Sentence embeddings from an ONNX model, on the CPU."""

import os
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path

from simlib.core.errors import InputError

_MAX_WORD_PIECES = 256


class Embedder:
    def __init__(self, model: str) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_file(_model_file(model, "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(max_length=_MAX_WORD_PIECES)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._network = onnxruntime.InferenceSession(_model_file(model, "onnx/model.onnx"), options)

    def __call__(self, text: str) -> list[float]:
        import numpy as np

        ids = np.array([self._tokenizer.encode(text).ids], dtype=np.int64)
        offered = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {needed.name: offered[needed.name] for needed in self._network.get_inputs()}
        return list(self._network.run(None, inputs)[0][0].mean(axis=0).tolist())


@cache
def load_embedder(model: str) -> Callable[[str], list[float]]:
    """One for each process, shared by its runs."""
    try:
        embedder = Embedder(model)
        embedder("A first text shows that the two files fit together.")
    except InputError:
        raise
    except Exception as error:  # both libraries raise errors of their own, or plain ones
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"memory.embedding_model: the files of {model} cannot be loaded: {reason}") from None
    return lru_cache(1024)(embedder)  # routine results repeat word for word


def _model_file(model: str, name: str) -> str:
    if (Path(model) / name).is_file():
        return str(Path(model) / name)
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, name)
        return cached if isinstance(cached, str) else str(hf_hub_download(model, name))
    except Exception as error:
        raise InputError(
            f"memory.embedding_model: cannot get {name} of {model} from huggingface.co ({type(error).__name__}). "
            "Name a folder that holds tokenizer.json and onnx/model.onnx, or leave `vector` out of memory.stores."
        ) from None
