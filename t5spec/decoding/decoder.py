"""The library's way to the decoding loop."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, Literal

from t5spec.checkpoint.load import Model, load_model
from t5spec.checkpoint.locate import ModelName, describe
from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.decoding.batch import Batch
from t5spec.decoding.context import Context, Limits
from t5spec.decoding.drafters import Drafter
from t5spec.decoding.options import PLAIN, Options
from t5spec.decoding.request import OnToken, Request
from t5spec.decoding.results import Chunk, Result
from t5spec.errors import T5SpecError

# How many batches' worth of results may wait for a slow one before them.
LOOKAHEAD = 8


class SpeculativeDecoder:
    """`draft_model` guesses a few tokens, and `model` checks them all in one pass.

    Either model may be given by name. `options` are the defaults of every call: `max_tokens`,
    `accept_rule`, `temperature`, `top_k`, `top_p`, `seed`, `num_beams` and `length_penalty`.
    Each method takes these, `num_draft` and `delta` as keywords. Threads may share a decoder.
    """

    def __init__(
        self,
        model: Model | ModelName,
        draft_model: Model | Drafter | ModelName | None = None,
        tokenizer: Tokenizer | ModelName | None = None,
        num_draft: int | Literal["auto"] = "auto",
        delta: float = 0.0,
        *,
        max_kv_size: int | None = Limits.max_kv_size,
        batch_size: int = Limits.batch_size,
        token_budget: int = Limits.token_budget,
        encoder_cache_bytes: int = Limits.encoder_cache_bytes,
        **options: Any,
    ) -> None:
        self.options = Options().but(num_draft=num_draft, delta=delta, **options)
        self.limits = limits = Limits(max_kv_size, batch_size, token_budget, encoder_cache_bytes)
        limits.check(self.options)
        self.model = _loaded(model, "model")
        self.draft_model = (
            draft_model
            if draft_model is None or isinstance(draft_model, Drafter)
            else _loaded(draft_model, "draft_model")
        )
        self.tokenizer = _tokenizer_for(self.model, tokenizer)
        self._context = Context(self.model, self.draft_model, self.tokenizer, limits)

    @property
    def num_draft(self) -> int | Literal["auto"]:
        return self.options.num_draft

    @num_draft.setter
    def num_draft(self, value: int | Literal["auto"]) -> None:
        self.options = replace(self.options, num_draft=value)

    @property
    def delta(self) -> float:
        return self.options.delta

    @delta.setter
    def delta(self, value: float) -> None:
        self.options = replace(self.options, delta=value)

    def batch(self, **options: Any) -> Batch:
        """An empty batch, for a caller that adds, steps and cancels requests itself."""
        return Batch(self._context, self.options.but(**options))

    def speculative_decode(
        self,
        prompt: str,
        max_tokens: int | None = None,
        *,
        on_token: OnToken | None = None,
        **options: Any,
    ) -> Result:
        return self.decode_batch([prompt], max_tokens, on_token=on_token, **options)[0]

    def generate(
        self,
        prompt: str,
        max_tokens: int | None = None,
        *,
        on_token: OnToken | None = None,
        **options: Any,
    ) -> Result:
        """Decode with the target alone."""
        options |= PLAIN
        return self.speculative_decode(prompt, max_tokens, on_token=on_token, **options)

    def stream(self, prompt: str, max_tokens: int | None = None, **options: Any) -> Iterator[Chunk]:
        """Yield each token once it is accepted. Nothing runs ahead of the reader."""
        batch = self.batch(**_with_limit(options, max_tokens))
        request = batch.add(prompt)  # outside the generator, so that a mistake is raised now

        def chunks() -> Iterator[Chunk]:
            while batch:
                known = len(request.chunks)
                batch.step()
                yield from request.chunks[known:]

        return chunks()

    def decode_batch(
        self,
        prompts: Iterable[str],
        max_tokens: int | None = None,
        *,
        on_token: OnToken | None = None,
        **options: Any,
    ) -> list[Result]:
        """Results in the order of `prompts`, which are all checked before any is decoded."""
        batch = self.batch(**_with_limit(options, max_tokens))
        requests = [batch.add(prompt, on_token=on_token) for prompt in _several(prompts)]
        batch.start_longest_first()
        while batch:
            batch.step()
        return [request.result for request in requests if request.result]

    def decode_iter(
        self,
        prompts: Iterable[str],
        max_tokens: int | None = None,
        *,
        on_token: OnToken | None = None,
        **options: Any,
    ) -> Iterator[Result]:
        """Like `decode_batch`, but takes each prompt only when the batch has room for it."""
        batch = self.batch(**_with_limit(options, max_tokens))
        unread, lookahead = _several(prompts), LOOKAHEAD * self.limits.batch_size

        def results() -> Iterator[Result]:
            pending: deque[Request] = deque()
            failure: Exception | None = None
            while True:
                try:
                    while failure is None and batch.room and len(pending) < lookahead:
                        pending.append(batch.add(next(unread), on_token=on_token))
                except Exception as error:  # the results of earlier prompts come first
                    failure = error
                if not pending:
                    break
                batch.step()
                while pending and (result := pending[0].result):
                    pending.popleft()
                    yield result
            if failure and not isinstance(failure, StopIteration):
                raise failure

        return results()


def _with_limit(options: dict[str, Any], max_tokens: int | None) -> dict[str, Any]:
    return options if max_tokens is None else options | {"max_tokens": max_tokens}


def _several(prompts: Iterable[str]) -> Iterator[str]:
    if isinstance(prompts, str):
        raise T5SpecError("prompts must be a list of strings; for one, use speculative_decode")
    return iter(prompts)


def _loaded(model: object, parameter: str) -> Model:
    if isinstance(model, str | os.PathLike):
        return load_model(model)
    if isinstance(model, Model):
        return model
    other = ", or have a method draft(source, output, limit)" if parameter == "draft_model" else ""
    raise T5SpecError(
        f"{parameter} must be a model's name or come from load_model{other}; "
        f"it is a {type(model).__name__}"
    )


def _tokenizer_for(model: Model, given: object) -> Tokenizer:
    if given is None or given == model.name:
        return model.tokenizer
    tokenizer = describe(given).tokenizer if isinstance(given, str | os.PathLike) else given
    if not isinstance(tokenizer, Tokenizer):
        raise T5SpecError("tokenizer must be a model's name, or None for the model's own")
    if difference := model.tokenizer.difference(tokenizer):
        raise T5SpecError(f"the tokenizer doesn't fit {model.name} ({difference}); leave it out")
    return tokenizer
