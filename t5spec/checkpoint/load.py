"""From a model's name to a model that runs."""

import hashlib
import time
from dataclasses import dataclass, field

from t5spec.checkpoint.base import Checkpoint, Description
from t5spec.checkpoint.cache import quantized_copy
from t5spec.checkpoint.fit import check_fit, keep_resident
from t5spec.checkpoint.locate import ModelName, describe, find, locate
from t5spec.checkpoint.packed_cache import packed_shelf
from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.model.backend import Backend
from t5spec.model.devices import select_backend
from t5spec.model.quantize import as_floats, check_quantization, coarsest
from t5spec.model.streams import on_device
from t5spec.model.t5 import T5
from t5spec.model.tuned import TunedBackend
from t5spec.model.weights import Weights


@dataclass(frozen=True, eq=False)
class Model:
    """A loaded model. It holds no state of any sequence, so decoders and threads can share it."""

    name: str
    network: T5 = field(repr=False)
    tokenizer: Tokenizer = field(repr=False)
    load_seconds: float = 0.0
    fingerprint: str = field(default="", repr=False)  # changes when the weights are replaced

    @property
    def backend(self) -> str:
        """`cpu-tuned`, `cpu-stock` or `gpu`."""
        return self.network.ops.name


def load_model(
    model: ModelName,
    *,
    device: str | None = None,
    dtype: str | None = None,
    quantize: str | None = None,
    progress: bool = False,
) -> Model:
    """Load a Hub name, a folder or a `.npz`. A Hub model is downloaded and converted once.

    `device` is "cpu" or "gpu". `dtype` is that of a GPU's matrix products: "bfloat16" by
    default, or "float32". `quantize` may be "int8" or "int4". `progress` shows downloads and
    conversion on standard error.
    """
    check_quantization(quantize)
    return _load(model, select_backend(device, dtype), quantize, progress)


def load_rough_draft(model: ModelName, *, progress: bool = False) -> Model:
    """For the tuned kernels, and in as few bytes as leave its guesses as good."""
    return _load(model, select_backend("cpu"), "int4", progress, is_draft=True)


def _load(
    model: ModelName, ops: Backend, quantize: str | None, progress: bool, is_draft: bool = False
) -> Model:
    started = time.perf_counter()
    if not find(model):
        check_fit(describe(model), ops, quantize)  # before a long download
    stored = checkpoint = locate(model, progress=progress)
    quantize = coarsest(quantize, checkpoint.quantize)
    check_fit(checkpoint, ops, quantize)
    if quantize and not isinstance(ops, TunedBackend):
        stored = quantized_copy(checkpoint, quantize, progress=progress)
    weights = Weights(stored.config, stored.read, ops, quantize, is_draft)
    with on_device(ops.device):
        keep_resident(ops)
        network = T5(weights._replace(shelf=packed_shelf(checkpoint, weights, progress=progress)))
    seconds = time.perf_counter() - started
    return Model(checkpoint.origin, network, checkpoint.tokenizer, seconds, fingerprint(checkpoint))


def describe_model(model: Model | ModelName) -> Description:
    if isinstance(model, Model):
        return Description(model.name, model.network.config, model.tokenizer)
    return describe(model)


def fingerprint(checkpoint: Checkpoint) -> str:
    """Any fine-tuning changes these few tensors, which take no time to read."""
    digest = hashlib.sha256()
    for name in ("ln1", "self_attention.query_proj", "self_attention.value_proj"):
        digest.update(as_floats(checkpoint.read(f"decoder.layers.0.{name}.weight"))[:8].tobytes())
    return digest.hexdigest()[:16]
