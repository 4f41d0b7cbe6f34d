"""Times several ways of translating side by side."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from t5spec.decoding.drafting.tuner import expected_tokens
from t5spec.decoding.results import Stats
from t5spec.evaluation.scores import as_line, interval
from t5spec.progress import progress_bar
from t5spec.text.translation import Translation

WARM_UP = "The committee will publish its report on the new railway line at the end of the year."

Translate = Callable[[Sequence[str]], list[Translation]]


@dataclass
class Measurement:
    hypotheses: list[str] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)  # for each batch
    stats: Stats = field(default_factory=Stats)
    n_warnings: int = 0  # texts that have any
    confidences: list[float] = field(default_factory=list)


def measure(
    contestants: Sequence[Translate], texts: Sequence[str], batch_size: int, label: str | None
) -> list[Measurement]:
    """All translate each batch before any starts the next, and they take turns at going first."""
    for translate in contestants:
        translate([WARM_UP])
    measurements = [Measurement() for _ in contestants]
    order = list(zip(contestants, measurements, strict=True))
    starts = range(0, len(texts), batch_size)
    for start in progress_bar(starts, label, shown=label is not None):
        for translate, measurement in order:
            started = time.perf_counter()
            translations = translate(texts[start : start + batch_size])
            measurement.seconds.append(time.perf_counter() - started)
            for translation in translations:
                measurement.hypotheses.append(as_line(translation.text))
                measurement.stats.add(translation.stats)
                measurement.n_warnings += bool(translation.warnings)
                measurement.confidences.append(translation.confidence)
        order.append(order.pop(0))
    return measurements


def speed_figures(run: Measurement, target: Measurement) -> dict[str, Any]:
    """`target` was timed in turns with `run`."""
    stats = run.stats
    times = np.column_stack([target.seconds, run.seconds])
    return {
        "acceptance_rate": stats.acceptance_rate if stats.n_draft else None,
        "tokens_per_step": stats.tokens_per_step,
        "tokens_per_second": stats.n_tokens / sum(run.seconds),
        "latency_median": float(np.median(run.seconds)),
        "latency_p95": float(np.percentile(run.seconds, 95)),
        "speedup": sum(target.seconds) / sum(run.seconds),
        "speedup_interval": interval(times, lambda sums: sums[0] / sums[1]),
        "predicted_speedup": _predicted_speedup(stats, target.stats),
        "n_warnings": run.n_warnings,
        "confidence": float(np.mean(run.confidences)),
        "stats": stats.as_dict(),
    }


def _predicted_speedup(run: Stats, plain: Stats) -> float | None:
    """If every token were kept with the same chance, and nothing but the models took time."""
    if not (judged := run.n_accepted + run.n_corrected) or not plain.n_steps:
        return None
    steps = run.n_tokens / expected_tokens(run.n_accepted / judged, run.n_draft / run.n_steps)
    step_seconds = (run.target.decode + run.draft.decode) / run.n_steps
    plain_seconds = plain.target.encode + plain.target.decode
    return plain_seconds / (run.target.encode + run.draft.encode + steps * step_seconds)
