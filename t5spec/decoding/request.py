"""One prompt on its way through a batch."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from t5spec.checkpoint.tokenizer import TextStream, Tokenizer
from t5spec.decoding.options import Options
from t5spec.decoding.results import Chunk, FinishReason, Result, Stats
from t5spec.errors import OptionError
from t5spec.model.backend import Small
from t5spec.model.tensors import Tensor

OnToken = Callable[[Chunk], object]


@dataclass
class Draft:
    """Guesses at a request's next tokens. Only a draft model knows more than `tokens`."""

    tokens: list[int] = field(default_factory=list)
    confidences: list[float] = field(default_factory=list)  # the top probability at each place
    distributions: list[Small] = field(default_factory=list)  # what sampled tokens came from

    def cut(self, length: int) -> None:
        del self.tokens[length:], self.confidences[length:], self.distributions[length:]


class Choice(NamedTuple):
    """A token that the target has agreed to."""

    token: int
    logprob: float
    from_draft: bool = False
    corrected: bool = False


class Request:
    """`tokens` and `chunks` grow with each step. `result` is None until the request ends."""

    def __init__(
        self,
        source: tuple[int, ...],
        options: Options,
        tokenizer: Tokenizer,
        eos_token: int,
        index: int,
        on_token: OnToken | None,
    ) -> None:
        if on_token is not None and not callable(on_token):
            raise OptionError("`on_token` must be a function that takes a chunk")
        self.source = source
        self.options = options
        self.index = index
        self.on_token = on_token
        self.max_tokens = options.max_tokens or 3 * len(source) + 64
        self.tokens: list[int] = []
        self.chunks: list[Chunk] = []
        self.stats = Stats(n_prompt=len(source))
        self.warnings: list[str] = []
        self.result: Result | None = None
        self.cancelled = False
        self._tokenizer = tokenizer
        self._eos_token = eos_token
        self._text = TextStream(tokenizer)

    def cancel(self) -> None:
        """End at the next step, with the output so far. Any thread may call this."""
        self.cancelled = True

    @cached_property
    def _random(self) -> "np.random.Generator":
        # Each request has its own, so that its neighbours in a batch can't change its output.
        seed = self.options.seed
        return np.random.default_rng(None if seed is None else [seed, *self.source])

    def uniforms(self, count: int) -> Tensor:
        return self._random.random(count, np.float32)

    def extend(self, choices: Iterable[Choice]) -> None:
        """Append tokens, up to an EOS or the limit."""
        for token, logprob, from_draft, corrected in choices:
            self.tokens.append(token)
            self.stats.n_tokens += 1
            self.stats.n_accepted += from_draft
            self.stats.n_corrected += corrected
            is_last = token == self._eos_token or len(self.tokens) == self.max_tokens
            text = self._text.push(token) + (self._text.flush() if is_last else "")
            self.chunks.append(Chunk(text, token, logprob, from_draft, corrected, self.index))
            if is_last:
                self.finish("stop" if token == self._eos_token else "length")
                return

    def finish(self, reason: FinishReason) -> None:
        if self._tokenizer.unknown in self.source:
            self.warnings.append("the prompt has characters that the model can't read")
        if self._tokenizer.unknown in self.tokens:
            self.warnings.append("the output lacks characters that the model can't write")
        if reason == "length":
            self.warnings.append(cut_warning(self.max_tokens))
        text = "".join(chunk.text for chunk in self.chunks)
        self.result = Result(text, self.tokens, reason, self.stats, self.warnings)


def cut_warning(max_tokens: int) -> str:
    return f"the output was cut at the limit of {max_tokens} tokens; a higher one gives the rest"
