"""BLEU and chrF by sacreBLEU, and bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.helpers import extract_all_char_ngrams
from sacrebleu.significance import PairedTest

from t5spec.errors import OptionError, first_line

_RESAMPLES = 1000
_MOST_DRAWS = 20_000_000  # sacreBLEU holds all its resamples in memory at once
# For scripts with no spaces between words, which sacreBLEU's usual tokenizer would score 0.
_TOKENIZERS = {"ja": "ja-mecab", "ko": "ko-mecab", "zh": "zh", "": "char"}
_SCRIPTS = {
    "ja": r"[\p{Hiragana}\p{Katakana}]",
    "ko": r"\p{Hangul}",
    "zh": r"\p{Han}",
    "": r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]",
}
_SCRIPT_SHARE = 0.15

Counts = NDArray[Any]


def interval(rows: NDArray[Any], statistic: Callable[[NDArray[Any]], float]) -> list[float]:
    """The central 95% of `statistic` over the column sums of resampled rows."""
    random = np.random.default_rng(0)
    draws = (random.integers(len(rows), size=len(rows)) for _ in range(_RESAMPLES))
    values = [statistic(rows[draw].sum(axis=0)) for draw in draws]
    return [float(bound) for bound in np.percentile(values, [2.5, 97.5])]


class Scorer:
    """With no references it gives no scores."""

    def __init__(
        self, references: Sequence[Sequence[str]], language: str | None, tokenize: str | None
    ) -> None:
        if tokenize is not None and tokenize not in BLEU.TOKENIZERS:
            raise OptionError(f"`tokenize` must be one of {', '.join(BLEU.TOKENIZERS)}")
        self._metrics: dict[str, Any] = {}
        references = [[as_line(text) for text in each] for each in references]
        self._by_text = list(zip(*references, strict=True))
        if not references:
            return
        tokenize = tokenize or _tokenizer_for(language, references[0])
        try:
            bleu = BLEU(tokenize=tokenize, references=references, force=True)
        except Exception as error:  # some tokenizers need a package or a download
            extra, _, kind = tokenize.partition("-")
            need = f'pip install "sacrebleu[{extra}]"' if kind == "mecab" else first_line(error)
            raise OptionError(
                f"sacreBLEU's tokenizer {tokenize} isn't ready ({need}); or try `tokenize` char"
            ) from error
        self._metrics = {"bleu": bleu, "chrf": CHRF(references=references)}
        self._sentence_bleu = BLEU(tokenize=tokenize, effective_order=True)

    @property
    def signatures(self) -> dict[str, str]:
        return {name: str(metric.get_signature()) for name, metric in self._metrics.items()}

    def sentence_chrf(self, hypotheses: Sequence[str]) -> list[float | None]:
        if not self._metrics:
            return [None] * len(hypotheses)
        pairs = zip(hypotheses, self._by_text, strict=True)
        return [CHRF().sentence_score(*pair).score for pair in pairs]

    def score(self, hypotheses: Sequence[str], baseline: Sequence[str]) -> dict[str, Any]:
        """Each score with its own interval, and its difference from the baseline's with that's."""
        scores: dict[str, Any] = {}
        systems = [("baseline", baseline), ("run", hypotheses)]
        resamples = max(min(_RESAMPLES, _MOST_DRAWS // len(baseline)), 100)
        is_same = list(hypotheses) == list(baseline)
        for name, metric in self._metrics.items():
            _, results = PairedTest(systems, {name: metric}, None, "bs", resamples)()
            theirs, ours = next(each for key, each in results.items() if key != "System")
            paired = [0.0, 0.0] if is_same else self._paired_interval(name, hypotheses, baseline)
            margin = float(ours.ci)
            scores |= {
                name: ours.score,
                f"{name}_score_interval": [
                    max(ours.score - margin, 0),
                    min(ours.score + margin, 100),
                ],
                f"{name}_difference": ours.score - theirs.score,
                f"{name}_difference_interval": paired,
                f"{name}_interval": paired,  # the name that it was released under
                f"{name}_p_value": 1.0 if is_same else ours.p_value,  # sacreBLEU would say 0.001
            }
        return scores

    def _paired_interval(self, name: str, *systems: Sequence[str]) -> list[float]:
        """`PairedTest` gives none for a difference, so this resamples each sentence's counts."""
        count, score = (self.bleu_counts, bleu_of) if name == "bleu" else (chrf_counts, chrf_of)
        counts = np.hstack([list(map(count, each, self._by_text)) for each in systems])
        half = counts.shape[1] // 2
        return interval(counts, lambda sums: score(sums[:half]) - score(sums[half:]))

    def bleu_counts(self, hypothesis: str, references: Sequence[str]) -> list[int]:
        bleu = self._sentence_bleu.sentence_score(hypothesis, references)
        return [*bleu.counts, *bleu.totals, bleu.sys_len, bleu.ref_len]


def bleu_of(counts: Counts) -> float:
    matches, totals, lengths = (part.tolist() for part in np.split(counts, [4, 8]))
    return float(BLEU.compute_bleu(matches, totals, *lengths, smooth_method="exp").score)


def chrf_counts(hypothesis: str, references: Sequence[str]) -> list[int]:
    """For each order: the output's n-grams, those of the reference that fits best, and shared."""

    def against(reference: str) -> list[int]:
        orders = (extract_all_char_ngrams(e, CHRF.CHAR_ORDER) for e in (hypothesis, reference))
        return [
            number
            for ours, theirs in zip(*orders, strict=True)
            for number in (ours.total() * bool(theirs), theirs.total(), (ours & theirs).total())
        ]

    return max(map(against, references), key=lambda counts: chrf_of(np.array(counts)))


def chrf_of(counts: Counts) -> float:
    orders = counts.reshape(-1, 3)
    orders = orders[orders[:, :2].all(axis=1)]
    if not orders[:, 2].any():
        return 0.0
    precision, recall = (orders[:, 2:] / orders[:, :2]).mean(axis=0)
    weight = CHRF.BETA**2
    return float(100 * (1 + weight) * precision * recall / (weight * precision + recall))


def _tokenizer_for(language: str | None, references: Sequence[str]) -> str:
    """By the language, in any spelling of its tag, or else by the script."""
    if language and (base := regex.split("[-_]", language)[0]) in _TOKENIZERS:
        return _TOKENIZERS[base]
    sample = "".join(references[:200])
    for key, script in _SCRIPTS.items():
        if len(regex.findall(script, sample)) > _SCRIPT_SHARE * len(sample):
            return _TOKENIZERS[key]
    return str(BLEU.TOKENIZER_DEFAULT)


def as_line(text: str) -> str:
    return " ".join(text.splitlines()).rstrip()
