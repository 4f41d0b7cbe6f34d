"""What translating returns."""

from dataclasses import asdict, dataclass, field
from typing import Any

from t5spec.decoding.results import FinishReason, Stats


@dataclass(frozen=True)
class TranslatedSentence:
    source: str
    text: str
    confidence: float  # from 0 to 1; docs/checks.md says what it means
    warnings: list[str]
    in_context: bool = False  # it depends on the sentence before, or on a form of address


@dataclass(frozen=True)
class Translation:
    text: str
    warnings: list[str]
    stats: Stats  # of the work done for it, which leaves out sentences that were seen before
    tokens: list[int]  # what the model wrote, sentence after sentence
    finish_reason: FinishReason  # "length" if any sentence reached its limit
    logprobs: list[float] = field(default_factory=list)  # of each token
    score: float = 0.0  # the mean of its sentences' scores
    alternatives: list["Translation"] = field(default_factory=list)  # by each one's next beams
    confidence: float = 1.0  # that of its weakest sentence
    sentences: list[TranslatedSentence] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # its warnings that are about the settings
    has_failed: bool = False  # the model gave nothing for one of its sentences

    def as_dict(self) -> dict[str, Any]:
        unset = {name for name in ("notes", "has_failed") if not getattr(self, name)}
        return {name: value for name, value in vars(self).items() if name not in unset} | {
            "stats": self.stats.as_dict(),
            "alternatives": [each.as_dict() for each in self.alternatives],
            "sentences": [asdict(each) for each in self.sentences],
        }
