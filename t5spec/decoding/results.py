"""What decoding returns."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

FinishReason = Literal["stop", "length", "cancelled"]


@dataclass(frozen=True)
class Chunk:
    """One token of the output. The texts of a prompt's chunks join to exactly its result's."""

    text: str
    token: int
    logprob: float  # under the target, before any temperature or filter
    from_draft: bool
    corrected: bool = False  # it replaces a drafted token that was rejected
    prompt_index: int = 0

    @property
    def probability(self) -> float:
        return math.exp(self.logprob)


@dataclass
class Timing:
    """One model's seconds."""

    load: float = 0.0
    encode: float = 0.0
    decode: float = 0.0


@dataclass
class Stats:
    """The rows of a batch split its time between them, so their seconds add up to the whole."""

    n_prompt: int = 0
    n_tokens: int = 0
    n_accepted: int = 0
    n_draft: int = 0
    n_corrected: int = 0  # drafts that ended in a rejection
    n_steps: int = 0  # passes of the target
    seconds: float = 0.0  # without loading
    target: Timing = field(default_factory=Timing)
    draft: Timing = field(default_factory=Timing)

    @property
    def tokens_per_second(self) -> float:
        return self.n_tokens / self.seconds if self.seconds else 0.0

    @property
    def acceptance_rate(self) -> float:
        return self.n_accepted / self.n_draft if self.n_draft else 0.0

    @property
    def tokens_per_step(self) -> float:
        return self.n_tokens / self.n_steps if self.n_steps else 0.0

    def __getitem__(self, name: str) -> Any:
        return self.as_dict()[name]

    def as_dict(self) -> dict[str, Any]:
        derived = ("tokens_per_second", "acceptance_rate", "tokens_per_step")
        return asdict(self) | {name: getattr(self, name) for name in derived}

    def add(self, other: "Stats") -> None:
        self.n_prompt += other.n_prompt
        self.n_tokens += other.n_tokens
        self.n_accepted += other.n_accepted
        self.n_draft += other.n_draft
        self.n_corrected += other.n_corrected
        self.n_steps += other.n_steps
        self.seconds += other.seconds
        for ours, theirs in ((self.target, other.target), (self.draft, other.draft)):
            ours.load = max(ours.load, theirs.load)
            ours.encode += theirs.encode
            ours.decode += theirs.decode

    @classmethod
    def total(cls, parts: Iterable["Stats"]) -> "Stats":
        total = cls()
        for part in parts:
            total.add(part)
        return total


@dataclass(frozen=True)
class Result:
    text: str
    tokens: list[int]  # no start token; ends with EOS if that was reached
    finish_reason: FinishReason
    stats: Stats
    warnings: list[str]
    logprobs: list[float] = field(default_factory=list)  # of each token, as a chunk has them
    score: float = 0.0  # their mean, or what beam search ranks by; without an `output_prefix`
    alternatives: list["Result"] = field(default_factory=list)  # the next best beams

    def __getitem__(self, name: str) -> Any:
        """A field or a statistic, such as `result["n_accepted"]`."""
        return (self.stats.as_dict() | vars(self))[name]
