"""Where a sentence model's two files are, and what they open as."""

from pathlib import Path
from typing import Any, NamedTuple

import fdiv
from fdiv.support.extras import require

_NETWORKS = ("onnx/model.onnx", "model.onnx")
_NEEDED = "tokenizer.json, and onnx/model.onnx or model.onnx"


class SentenceModel(NamedTuple):
    tokenizer: Any
    session: Any


def _folder(model: str) -> Path:
    """One on the hub is downloaded to its client's cache."""
    if (folder := Path(model).expanduser()).is_dir():
        return folder
    hub = require("huggingface_hub", "text")
    try:
        return Path(hub.snapshot_download(model, allow_patterns=["tokenizer.json", *_NETWORKS]))
    except Exception as error:  # the client raises its transport's errors too
        raise fdiv.ConfigError(
            f"the sentence model {model!r} is no folder, and cannot be had from the Hugging Face "
            f"hub ({type(error).__name__}); check the name and the connection, or give a folder "
            f"with {_NEEDED}"
        ) from error


def open_model(model: str) -> SentenceModel:
    runtime, tokenizers = (require(name, "text") for name in ("onnxruntime", "tokenizers"))
    folder = _folder(model)
    networks = [folder / name for name in _NETWORKS if (folder / name).is_file()]
    if not (networks and (folder / "tokenizer.json").is_file()):
        raise fdiv.ConfigError(f"the sentence model {model!r} must have the files {_NEEDED}")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1  # fdiv's own threads each take a text
    try:
        tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
        tokenizer.padding, tokenizer.truncation = None, tokenizers.Truncation(512)
        session = runtime.InferenceSession(str(networks[0]), options, ["CPUExecutionProvider"])
        return SentenceModel(tokenizer.compile(), session)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise fdiv.ConfigError(f"the sentence model {model!r} is damaged: {error}") from error
