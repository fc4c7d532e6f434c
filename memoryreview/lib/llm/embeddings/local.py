"""Embeddings from a sentence-transformers model in ONNX form, in this process."""

import re
import threading
from pathlib import Path
from typing import Any

import numpy as np

from memoryreview.lib.llm.results import ModelError

_FILES = ("tokenizer.json", "onnx/model.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_MAX_TOKENS = 256


class LocalModel:
    def __init__(self, name: str) -> None:
        self._name, self._lock = name, threading.Lock()
        self._loaded: tuple[Any, Any] | None = None

    def load(self) -> tuple[Any, Any]:
        with self._lock:
            try:
                self._loaded = self._loaded or _open(*map(self._file, _FILES))
            except ImportError:
                raise ModelError(
                    "A local model needs an extra: install memoryreview again with [embeddings], as in "
                    'pip install ".[embeddings]". '
                    "For a server's model, set MEMORYREVIEW_EMBEDDINGS_URL too."
                ) from None
            except ModelError:
                raise
            # These libraries' errors share no base class.
            except Exception as error:
                raise ModelError(
                    f"The files of the model in MEMORYREVIEW_EMBEDDINGS do not load ({type(error).__name__})."
                ) from None
            return self._loaded

    def embed(self, texts: list[str], timeout: float) -> list[Any]:
        """Embed the texts one at a time, so that a vector never depends on a batch's padding."""
        tokenizer, session = self.load()
        try:
            return [_mean_of_tokens(tokenizer.encode(text).ids, session) for text in texts]
        except Exception as error:
            raise ModelError(
                f"The model in MEMORYREVIEW_EMBEDDINGS failed with {type(error).__name__}."
            ) from None

    def _file(self, name: str) -> str:
        folder = Path(self._name).expanduser()
        if not folder.is_dir() and _HUB_NAME.fullmatch(self._name):
            return _from_the_hub(self._name, name)
        if not (folder / name).is_file():
            raise ModelError(
                f"MEMORYREVIEW_EMBEDDINGS is neither Hugging Face's OWNER/MODEL nor a folder with {name}. "
                "For a server's model, set MEMORYREVIEW_EMBEDDINGS_URL too."
            )
        return str(folder / name)


def _from_the_hub(model: str, name: str) -> str:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # A cached file is never updated, because a newer model would not match the stored vectors.
    if isinstance(cached := try_to_load_from_cache(model, name), str):
        return cached
    try:
        return str(hf_hub_download(model, name))
    except Exception as error:
        raise ModelError(
            f"MEMORYREVIEW_EMBEDDINGS: {name} could not be downloaded from Hugging Face's {model} "
            f"({type(error).__name__}). Check the name and the network."
        ) from None


def _open(tokenizer_file: str, model_file: str) -> tuple[Any, Any]:
    import onnxruntime
    from tokenizers import Tokenizer, Truncation

    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.padding, tokenizer.truncation = None, Truncation(_MAX_TOKENS)
    options = onnxruntime.SessionOptions()
    # Requests already run in parallel.
    options.intra_op_num_threads = 1
    return tokenizer.compile(), onnxruntime.InferenceSession(model_file, options, ["CPUExecutionProvider"])


def _mean_of_tokens(tokens: list[int], session: Any) -> Any:
    ids = np.array([tokens], np.int64)
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    return session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})[0][0].mean(
        axis=0
    )
