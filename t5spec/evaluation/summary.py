"""A report as text, for a terminal or a Markdown file."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from t5spec.evaluation.advice import Run
from t5spec.evaluation.timing import with_seconds

Report = dict[str, Any]


def _with_interval(run: Run, key: str, interval: str, form: str) -> str:
    low, high = run[interval]
    return f"{run[key]:{form}}" + ("" if low == high else f" ({low:{form}} to {high:{form}})")


def _optional(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


def _score(run: Run, name: str) -> str:
    low, high = run.get(f"{name}_score_interval", (0, 0))
    return f"{run[name]:.2f}" + (f" ± {(high - low) / 2:.2f}" if high > low else "")


Columns = dict[str, Callable[[Run], str]]

_SCORES: Columns = {
    "BLEU": lambda run: _score(run, "bleu"),
    "BLEU change": lambda run: _with_interval(run, "bleu_difference", "bleu_interval", "+.2f"),
    "p": lambda run: _optional(run.get("bleu_p_value") if run["identical"] < 1 else None, ".3f"),
    "chrF": lambda run: _score(run, "chrf"),
    "chrF change": lambda run: _with_interval(run, "chrf_difference", "chrf_interval", "+.2f"),
}
_WORK: Columns = {
    "precision": lambda run: (
        " + ".join(filter(None, (run.get("precision"), run.get("draft_precision")))) or "-"
    ),
    "identical": lambda run: f"{run['identical']:.1%}",
    "with doubts": lambda run: str(run["n_warnings"]),
    "confidence": lambda run: _optional(run.get("confidence"), ".2f"),
    "accepted": lambda run: _optional(run["acceptance_rate"], ".0%"),
    "tokens/pass": lambda run: f"{run['tokens_per_step']:.2f}",
    "median s": lambda run: f"{run['latency_median']:.3f}",
    "p95 s": lambda run: f"{run['latency_p95']:.3f}",
}
_SPEED: Columns = {
    "tokens": lambda run: str(run["stats"]["n_tokens"]),
    "seconds": lambda run: f"{run['seconds']:#.4g}",
    "tokens/s": lambda run: f"{run['tokens_per_second']:.1f}",
    "target's seconds": lambda run: f"{run['baseline_seconds']:#.4g}",
    "speed-up": lambda run: (
        _with_interval(run, "speedup", "speedup_interval", ".2f")
        + (" slower" if run["speedup"] < 1 else "")
    ),
    "predicted": lambda run: _optional(run["predicted_speedup"], ".2f"),
}


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned, so that it reads well on a terminal too. The first row is the header."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def summary(report: Report, quote: Callable[[str], str] = str) -> str:
    def table(columns: Columns) -> str:
        runs = map(with_seconds, report["runs"])
        rows = ([run["name"], *(cell(run) for cell in columns.values())] for run in runs)
        return markdown_table([["run", *columns], *rows])

    data, settings, advice = report["data"], report["settings"], report["recommendation"]
    hardware, signatures = report["hardware"], report["signatures"]
    drafters = dict.fromkeys(filter(None, (run.get("drafter") for run in report["runs"])))
    standard = f"within {settings['max_bleu_drop']:g} BLEU of the target"
    standard = standard if signatures else "with the target's own text"
    paragraphs = [
        f"{quote(settings['model'])} with {quote(', '.join(drafters) or settings['draft_model'])} "
        f"on {data['n_texts']} texts of {quote(data['name'])}, "
        f"{settings['batch_size']} at a time.\n"
        f"{hardware['processor']}, {hardware['threads']} threads, {hardware['backend']}. "
        "Intervals are 95%, and a change is from the target's score.",
        *map(table, [_SCORES, _WORK, _SPEED] if signatures else [_WORK, _SPEED]),
        f"BLEU: {signatures['bleu']}\nchrF: {signatures['chrf']}"
        if signatures
        else "There are no references, and so no scores.",
        f"Fastest {standard}: {advice['run']}\n"
        + quote(advice["call"] if advice.get("needs_library") else advice["flags"])
        + "".join(f"\nCaution: {caution}." for caution in advice["cautions"]),
    ]
    if not report["complete"]:
        paragraphs.append("The sweep is unfinished. The same command goes on with it.")
    return "\n\n".join(paragraphs)


def as_markdown(report: Report) -> str:
    with_line_breaks = re.sub(r"(?<![|\n])\n(?!\n)", "  \n", summary(report, _as_code))
    return f"# Evaluation\n\n{with_line_breaks}\n"


def _as_code(text: str) -> str:
    """Keeps a name that holds markup as text."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(text.splitlines())} {fence}"
