"""Which setting to use."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from t5spec.decoding.options import Options

_FEWEST_TO_TELL = 100

Run = dict[str, Any]


def recommend(runs: Sequence[Run], max_bleu_drop: float, n_texts: int) -> dict[str, Any]:
    """The fastest way to run the target that is good enough: without references, the same."""
    has_scores = "bleu_difference" in runs[0]
    good = [
        run
        for run in runs
        if (run["bleu_difference"] >= -max_bleu_drop if has_scores else run["identical"] == 1)
    ]
    best = max((run for run in good if run["name"] != "draft"), key=lambda run: run["speedup"])
    cautions = []
    if n_texts < _FEWEST_TO_TELL:
        cautions.append(f"a sample of {n_texts} is too small to tell close settings apart")
    if has_scores and (worst := -best["bleu_interval"][0]) > max_bleu_drop:
        cautions.append(f"the sample is too small to rule out a drop of {worst:.1f} BLEU")
    if best["name"] != "target" and best["speedup_interval"][0] < 1:
        cautions.append("the speed-up is within the timing's noise")
    if any(run["name"] == "draft" for run in good):
        cautions.append("on this data the draft alone is within the limit too")
    flags = "--regular-decode"
    if best["name"] != "target":
        flags = f"--num-draft {best['num_draft']} --delta {best['delta']:g}"
    return {"run": best["name"], "flags": flags, "cautions": cautions}


def as_flags(settings: Mapping[str, Any]) -> str:
    """The settings that differ from the command line's defaults."""
    usual = asdict(Options(seed=0))

    def spelled(value: Any) -> str:
        return shlex.join(map(str, value if isinstance(value, list | tuple) else [value]))

    return " ".join(
        f"--{name.replace('_', '-')} {spelled(value)}"
        for name, value in settings.items()
        if value not in (None, usual.get(name))
    )
