"""Turns a checkpoint's tensors into what a backend computes with."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import mlx.core as mx
import numpy as np

from t5spec.model.backend import Backend, Matrix, Norm
from t5spec.model.config import EMBEDDING, HEAD, T5Config
from t5spec.model.positions import bias_by_offset
from t5spec.model.quantize import Weight, as_floats, quantize
from t5spec.model.tensors import Tensor, narrowed, to_mlx, widened

Layer = TypeVar("Layer")


class Weights(NamedTuple):
    config: T5Config
    read: Callable[[str], Weight]
    ops: Backend
    int8: bool = False

    def floats(self, name: str) -> Tensor:
        return as_floats(self.read(name))

    def matrix(self, prefix: str, *parts: str, gated: bool = False) -> Matrix:
        names = [f"{prefix}.{part}.weight" for part in parts]
        return self._pack([self.read(n) for n in names], gated, self.config.is_sparse(names[0]))

    def embedding_and_head(self) -> tuple[mx.array, Matrix]:
        (embedding,) = narrowed(self.floats(EMBEDDING))
        return to_mlx(embedding), self._pack(
            [embedding if self.config.tied_head else self.read(HEAD)]
        )

    def _pack(self, parts: list[Weight], gated: bool = False, sparse: bool = False) -> Matrix:
        if self.int8:
            parts = [quantize(part, sparse=sparse) for part in parts]
        return self.ops.matrix(parts, gated=gated, sparse=sparse)

    def norm(self, name: str, scale: float = 1.0) -> Norm:
        weight = widened(self.floats(f"{name}.weight")) * np.float32(scale)
        return Norm(mx.array(weight), self.config.epsilon)

    def biases(self, stack: str, depth: int) -> list[mx.array]:
        """Each layer's position bias. Layers that share one get the same array."""
        names = [self.config.bias_name(stack, layer) for layer in range(depth)]
        reach, causal = self.config.max_distance, stack == "decoder"
        tables = {
            n: mx.array(bias_by_offset(self.floats(n), reach, causal=causal)) for n in {*names}
        }
        return [tables[name] for name in names]

    def layers(
        self, kind: Callable[["Weights", str], Layer], stack: str, depth: int
    ) -> list[Layer]:
        names = [f"{stack}.layers.{index}" for index in range(depth)]
        if self.ops.load_threads == 1:
            return [kind(self, name) for name in names]
        with ThreadPoolExecutor(self.ops.load_threads) as threads:
            return list(threads.map(lambda name: kind(self, name), names))
