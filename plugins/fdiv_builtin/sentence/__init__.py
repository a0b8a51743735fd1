"""The encoder `sentence`: a sentence model, run by ONNX Runtime."""

import functools
import textwrap
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

import fdiv
from fdiv.parallel import thread_map
from fdiv_builtin.sentence.files import SentenceModel, open_model

_opened = functools.lru_cache(maxsize=2)(open_model)


def _token_vectors(model: SentenceModel, text: str) -> NDArray[Any]:
    tokens = model.tokenizer.encode(text)
    given = {
        "input_ids": tokens.ids,
        "attention_mask": tokens.attention_mask,
        "token_type_ids": tokens.type_ids,
    }
    inputs = {x.name: np.array([given[x.name]], np.int64) for x in model.session.get_inputs()}
    return np.atleast_2d(model.session.run(None, inputs)[0][0])


def _embedded(model: SentenceModel, text: str) -> NDArray[Any]:
    """Alone, so that it is not padded, and in pieces that fit a model's 512 tokens."""
    pieces = textwrap.wrap(text, 500) or [""]
    mean = np.vstack([_token_vectors(model, piece) for piece in pieces]).mean(axis=0)
    return np.asarray(mean / np.linalg.norm(mean))


@attrs.frozen
class SentenceEncoder:
    """The mean of the tokens' vectors, at length 1. `model` is a name on the hub, or a folder."""

    model: str = attrs.field(default="Xenova/all-MiniLM-L6-v2", converter=str)

    def __call__(self, texts: Sequence[str]) -> NDArray[Any]:
        return np.array(thread_map(functools.partial(_embedded, _opened(self.model)), texts))


@fdiv.hookimpl
def fdiv_encoders() -> dict[str, type]:
    return {"sentence": SentenceEncoder}
