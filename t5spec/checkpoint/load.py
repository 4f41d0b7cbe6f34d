"""From a model's name to a model that runs."""

import time
from dataclasses import dataclass, field

import mlx.core as mx

from t5spec.checkpoint.base import Checkpoint
from t5spec.checkpoint.fit import check_fit
from t5spec.checkpoint.locate import ModelName, describe, locate
from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.model.devices import select_backend
from t5spec.model.quantize import check_quantization
from t5spec.model.t5 import T5
from t5spec.model.weights import Weights


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded model. It holds no state of any sequence, so decoders and threads can share it."""

    name: str
    network: T5 = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    load_seconds: float = 0.0

    @property
    def backend(self) -> str:
        """`cpu-tuned`, `cpu-stock` or `gpu`."""
        return self.network.ops.name


def load_model(
    name: ModelName,
    *,
    device: str | None = None,
    dtype: str | None = None,
    quantize: str | None = None,
    progress: bool = False,
) -> Model:
    """Load a Hub name, a folder or a `.npz`. A Hub model is downloaded and converted once.

    `device` is "cpu" or "gpu". `dtype` is that of a GPU's matrix products: "bfloat16" by
    default, or "float32". `quantize` may be "int8". `progress` shows downloads and conversion on
    standard error.
    """
    started = time.perf_counter()
    check_quantization(quantize)
    ops = select_backend(device, dtype)
    checkpoint = describe(name)
    if not isinstance(checkpoint, Checkpoint):
        check_fit(checkpoint, ops, quantize)  # before a long download
        checkpoint = locate(name, progress=progress)
    check_fit(checkpoint, ops, quantize)
    int8 = bool(quantize or checkpoint.quantize)
    with mx.stream(ops.device):
        network = T5(Weights(checkpoint.config, checkpoint.read, ops, int8))
    return Model(checkpoint.origin, network, checkpoint.tokenizer, time.perf_counter() - started)
