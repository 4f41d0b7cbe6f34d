"""What decoding returns."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, fields
from itertools import zip_longest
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
    precision: str | None = None  # the target's
    draft_precision: str | None = None  # None where no model drafts
    # For each place in a draft, the tokens that were judged there, and those that were kept.
    n_judged_at: list[int] = field(default_factory=list)
    n_accepted_at: list[int] = field(default_factory=list)

    @property
    def tokens_per_second(self) -> float:
        return self.n_tokens / self.seconds if self.seconds else 0.0

    @property
    def acceptance_rate(self) -> float:
        """NaN if nothing was drafted."""
        return self.n_accepted / self.n_draft if self.n_draft else math.nan

    @property
    def tokens_per_step(self) -> float:
        return self.n_tokens / self.n_steps if self.n_steps else 0.0

    def __getitem__(self, name: str) -> Any:
        return self.acceptance_rate if name == "acceptance_rate" else self.as_dict()[name]

    def as_dict(self) -> dict[str, Any]:
        """Fit for JSON, which has null in place of NaN."""
        return asdict(self) | {
            "tokens_per_second": self.tokens_per_second,
            "acceptance_rate": self.acceptance_rate if self.n_draft else None,
            "tokens_per_step": self.tokens_per_step,
        }

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Stats":
        timings: dict[str, Any] = {role: Timing(**stored[role]) for role in ("target", "draft")}
        return cls(**{f.name: stored[f.name] for f in fields(cls) if f.name in stored} | timings)

    def count_draft(self, drafted: int, accepted: int, corrected: int) -> None:
        self.n_draft += drafted
        self.n_accepted += accepted
        self.n_corrected += corrected
        self.n_judged_at = _summed(self.n_judged_at, [1] * (accepted + corrected))
        self.n_accepted_at = _summed(self.n_accepted_at, [1] * accepted + [0] * corrected)

    def add(self, other: "Stats") -> None:
        self.n_prompt += other.n_prompt
        self.n_tokens += other.n_tokens
        self.n_accepted += other.n_accepted
        self.n_draft += other.n_draft
        self.n_corrected += other.n_corrected
        self.n_steps += other.n_steps
        self.seconds += other.seconds
        self.precision = self.precision or other.precision
        self.draft_precision = self.draft_precision or other.draft_precision
        self.n_judged_at = _summed(self.n_judged_at, other.n_judged_at)
        self.n_accepted_at = _summed(self.n_accepted_at, other.n_accepted_at)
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


def _summed(first: list[int], second: list[int]) -> list[int]:
    return [sum(pair) for pair in zip_longest(first, second, fillvalue=0)]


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
        return vars(self)[name] if name in vars(self) else self.stats[name]
