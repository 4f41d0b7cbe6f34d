"""BLEU and chrF by sacreBLEU, and bootstrap intervals."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from t5spec.errors import OptionError, first_line

_RESAMPLES = 1000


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
        if not references:
            return
        references = [[as_line(text) for text in each] for each in references]
        try:
            bleu = BLEU(
                tokenize=tokenize, references=references, trg_lang=language or "", force=True
            )
        except Exception as error:  # some tokenizers need a package or a download
            raise OptionError(
                f"sacreBLEU can't tokenize this ({first_line(error)}); try `tokenize` char"
            ) from error
        self._metrics = {"bleu": bleu, "chrf": CHRF(references=references)}

    @property
    def signatures(self) -> dict[str, str]:
        return {name: str(metric.get_signature()) for name, metric in self._metrics.items()}

    def score(self, hypotheses: Sequence[str], baseline: Sequence[str]) -> dict[str, Any]:
        """Each score, its difference from the baseline's, and that one's paired interval."""
        scores: dict[str, Any] = {}
        for name, metric in self._metrics.items():
            # The counts behind each sentence's score, as sacreBLEU's own bootstrap gets them.
            counts = np.hstack(
                [metric._extract_corpus_statistics(each, None) for each in (hypotheses, baseline)]
            )

            def difference(sums: NDArray[Any], metric: Any = metric) -> float:
                ours, theirs = (
                    metric._compute_score_from_stats(h.tolist()) for h in np.split(sums, 2)
                )
                return float(ours.score - theirs.score)

            scores[name] = metric.corpus_score(hypotheses, None).score
            scores[f"{name}_difference"] = difference(counts.sum(axis=0))
            same = list(hypotheses) == list(baseline)
            scores[f"{name}_interval"] = [0.0, 0.0] if same else interval(counts, difference)
        return scores


def as_line(text: str) -> str:
    return " ".join(text.splitlines()).rstrip()
