"""A report as text, for a terminal or a Markdown file."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from t5spec.evaluation.advice import Run

Report = dict[str, Any]


def _with_interval(run: Run, key: str, interval: str, form: str) -> str:
    low, high = run[interval]
    return f"{run[key]:{form}}" + ("" if low == high else f" ({low:{form}} to {high:{form}})")


def _optional(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)


_COLUMNS: dict[str, Callable[[Run], str]] = {
    "run": lambda run: run["name"],
    "BLEU": lambda run: f"{run['bleu']:.2f}",
    "BLEU change": lambda run: _with_interval(run, "bleu_difference", "bleu_interval", "+.2f"),
    "chrF": lambda run: f"{run['chrf']:.2f}",
    "chrF change": lambda run: _with_interval(run, "chrf_difference", "chrf_interval", "+.2f"),
    "identical": lambda run: f"{run['identical']:.1%}",
    "with doubts": lambda run: str(run["n_warnings"]),
    "confidence": lambda run: _optional(run.get("confidence"), ".2f"),
    "accepted": lambda run: _optional(run["acceptance_rate"], ".0%"),
    "tokens/pass": lambda run: f"{run['tokens_per_step']:.2f}",
    "tokens/s": lambda run: f"{run['tokens_per_second']:.1f}",
    "median s": lambda run: f"{run['latency_median']:.3f}",
    "p95 s": lambda run: f"{run['latency_p95']:.3f}",
    "speed-up": lambda run: (
        _with_interval(run, "speedup", "speedup_interval", ".2f") + " slower" * (run["speedup"] < 1)
    ),
    "predicted": lambda run: _optional(run["predicted_speedup"], ".2f"),
}


def markdown_table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned, so that it reads well on a terminal too. The first row is the header."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    ruled = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in ruled)


def summary(report: Report, quote: Callable[[str], str] = str) -> str:
    signatures = report["signatures"]
    columns = [name for name in _COLUMNS if signatures or not name.startswith(("BLEU", "chrF"))]
    rows = [columns, *([_COLUMNS[name](run) for name in columns] for run in report["runs"])]
    speed = columns.index("accepted")
    data, settings, advice = report["data"], report["settings"], report["recommendation"]
    hardware, draft = report["hardware"], settings["draft_model"]
    models = f"{quote(settings['model'])} with {quote(draft)}"
    standard = f"within {settings['max_bleu_drop']:g} BLEU of the target"
    standard = standard if signatures else "with the target's own text"
    paragraphs = [
        f"{models} on {data['n_texts']} texts of {quote(data['name'])}, "
        f"{settings['batch_size']} at a time.\n"
        f"{hardware['processor']}, {hardware['threads']} threads, {hardware['backend']}. "
        "Intervals are 95%.",
        markdown_table([row[:speed] for row in rows]),
        markdown_table([row[:1] + row[speed:] for row in rows]),
        f"BLEU: {signatures['bleu']}\nchrF: {signatures['chrf']}"
        if signatures
        else "There are no references, and so no scores.",
        f"Fastest {standard}: {quote(advice['flags'])}"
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
