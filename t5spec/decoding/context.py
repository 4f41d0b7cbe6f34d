"""What all the batches of one decoder share."""

import threading
from dataclasses import dataclass, field, fields
from typing import Any

from t5spec.checkpoint.load import Model
from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.decoding.drafters import Drafter
from t5spec.decoding.options import Options, check_whole
from t5spec.decoding.runner import Runner
from t5spec.decoding.tuner import Tuner
from t5spec.errors import OptionError, T5SpecError
from t5spec.model.cache import EncoderCache


@dataclass(frozen=True)
class Limits:
    """What bounds a batch's memory. docs/decoding.md explains each."""

    max_kv_size: int | None = None
    batch_size: int = 32
    token_budget: int = 8192
    encoder_cache_bytes: int = 64 << 20

    def __post_init__(self) -> None:
        if self.max_kv_size is not None:
            check_whole("max_kv_size", self.max_kv_size, 1, 2**31 - 1)
        check_whole("batch_size", self.batch_size, 1)
        check_whole("token_budget", self.token_budget, 1)
        check_whole("encoder_cache_bytes", self.encoder_cache_bytes, 0)

    def check(self, options: Options) -> None:
        if self.max_kv_size and options.num_beams > 1:
            raise OptionError("`num_beams` and `max_kv_size` can't go together; drop one")


def split_settings(**settings: Any) -> tuple[Options, Limits]:
    """A decoder's keywords, checked. This finds a mistake before any model is loaded."""
    limits = Limits(**{f.name: settings.pop(f.name) for f in fields(Limits) if f.name in settings})
    limits.check(options := Options().but(**settings))
    return options, limits


@dataclass
class Context:
    target: Model
    draft: Model | Drafter | None
    tokenizer: Tokenizer
    limits: Limits
    # Batches take turns, a step at a time, because they share the tuner and the encoder caches.
    lock: threading.RLock = field(default_factory=threading.RLock)

    def __post_init__(self) -> None:
        models = [self.target]
        if isinstance(self.draft, Model) and self.draft is not self.target:
            _check_pair(self.target, self.draft)
            models.append(self.draft)
        share = self.limits.encoder_cache_bytes // len(models)
        self.encoder_caches = {model: EncoderCache(share) for model in models}
        self.tuner = self.new_tuner()

    def new_tuner(self, delta: float = 0.0) -> Tuner:
        draft_cost = 0.0
        if isinstance(self.draft, Model):
            draft_cost = self.draft.network.pass_size / self.target.network.pass_size
        return Tuner(self.target.network.ops.free_rows, draft_cost, delta)

    def target_runner(self) -> Runner:
        seen = self.encoder_caches[self.target]
        return Runner(self.target.network, "target", seen, self.limits.max_kv_size)

    def draft_runner(self, draft: Model) -> Runner:
        return Runner(draft.network, "draft", self.encoder_caches[draft], self.limits.max_kv_size)


def _check_pair(target: Model, draft: Model) -> None:
    if difference := target.tokenizer.difference(draft.tokenizer):
        raise T5SpecError(
            f"{draft.name} can't draft for {target.name}, because their vocabularies differ "
            f"({difference}); choose a draft of the same family, or prompt lookup"
        )
