"""Quality against speed-up."""

from typing import Any, BinaryIO

from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

_TICKS = (0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10, 15, 20, 30)
_MARKERS = {"target": "s", "draft": "D"}


def draw(report: dict[str, Any], file: BinaryIO) -> None:
    runs, settings = report["runs"], report["settings"]
    figure = Figure((9, 4.8), dpi=110, layout="constrained")
    axes = figure.subplots()
    baseline, drop = runs[0]["bleu"], settings["max_bleu_drop"]
    axes.axhline(
        baseline - drop, color="0.4", linestyle="--", linewidth=1, label=f"target − {drop:g}"
    )
    for index, run in enumerate(runs):
        x, y, colour = run["speedup"], run["bleu"], f"C{index}"
        axes.plot(run["speedup_interval"], [y, y], color=colour, alpha=0.5)
        axes.plot([x, x], [baseline + d for d in run["bleu_interval"]], color=colour, alpha=0.5)
        marker = _MARKERS.get(run["name"], "o^vP"[index // 10 % 4])
        axes.plot(x, y, marker, color=colour, label=run["name"].removeprefix("speculative-"))
    axes.set_xscale("log")
    axes.xaxis.set(major_locator=FixedLocator(_TICKS), minor_locator=NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:g}×"))
    axes.set(xlabel="speed-up over the target alone", ylabel="BLEU")
    title = f"{settings['model']}, {report['data']['n_texts']} texts, with 95% intervals"
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(file, format="png")
