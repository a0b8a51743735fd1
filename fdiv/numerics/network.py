"""A small network, and its derivatives by its weights and by its rows."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from fdiv.contracts import IntArray

Array = NDArray[Any]


def _sigmoid(x: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * x))


@attrs.frozen(eq=False)
class Network:
    """`widths` ends with the outputs. `weights` holds each layer's matrix, bias row last.

    The units are x·sigmoid(x), which is smooth, so that a search can climb through them.
    """

    widths: IntArray
    weights: Array

    @classmethod
    def random(
        cls, widths: Sequence[int], rng: np.random.Generator, outputs: int = 1, last: float = 0.0
    ) -> "Network":
        """He's scale, times `last` in the last layer. An output of 0 is the constant ratio."""
        shapes = [(before + 1, after) for before, after in pairwise([*widths, outputs])]
        layers = [rng.normal(0, np.sqrt(2 / shape[0]), shape).ravel() for shape in shapes]
        layers[-1] *= last
        return cls(np.array([*widths, outputs]), np.concatenate(layers))

    def _layers(self) -> list[Array]:
        layers, start = [], 0
        for before, after in pairwise(self.widths.tolist()):
            end = start + (before + 1) * after
            layers.append(self.weights[start:end].reshape(-1, after))
            start = end
        return layers

    def forward(self, rows: Array) -> tuple[list[Array], list[Array]]:
        """The rows and each layer's values, the output last; and the sigmoid of each hidden one."""
        values, gates = [rows], []
        *hidden, last = self._layers()
        for layer in hidden:
            total = values[-1] @ layer[:-1] + layer[-1]
            gates.append(_sigmoid(total))
            values.append(total * gates[-1])
        last = last[:, 0] if last.shape[1] == 1 else last
        return [*values, values[-1] @ last[:-1] + last[-1]], gates

    def __call__(self, rows: Array) -> Array:
        return self.forward(rows)[0][-1]

    def backward(
        self, values: list[Array], gates: list[Array], slopes: Array
    ) -> tuple[Array, Array]:
        """The gradient of Σ slopes × outputs by the weights, and by the rows."""
        pull, parts = slopes.reshape(len(slopes), -1), []
        for k, layer in reversed(list(enumerate(self._layers()))):
            parts += [pull.sum(axis=0), (values[k].T @ pull).ravel()]
            pull = pull @ layer[:-1].T
            if k:
                pull *= gates[k - 1] + values[k] * (1 - gates[k - 1])
        return np.concatenate(parts[::-1]), pull
