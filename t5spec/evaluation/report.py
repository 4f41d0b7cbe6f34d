"""A report on disk. docs/evaluation.md describes the format."""

import json
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from t5spec.atomic import check_writable, write_atomically
from t5spec.errors import T5SpecError, T5SpecWarning, first_line
from t5spec.evaluation.advice import Run
from t5spec.evaluation.summary import Report, as_markdown

FORMAT_VERSION = 2


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise T5SpecError(f"can't make the folder {path}: {first_line(error)}") from error
        check_writable(path / "report.json")

    def unfinished(self, report: Report) -> tuple[list[Run], list[str]]:
        """An interrupted evaluation's runs and its target's hypotheses, if it was of the same."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            old = json.loads((self._path / "report.json").read_bytes())
            same = ("data", "settings", "hardware")
            is_open = not old["complete"] and old["format_version"] <= FORMAT_VERSION
            if is_open and all(old[key] == report[key] for key in same):
                return old["runs"], (self._path / "target.txt").read_text("utf-8").splitlines()
        return [], []

    def save(self, report: Report, hypotheses: Mapping[str, Sequence[str]]) -> None:
        for name, lines in hypotheses.items():
            self._write(name, "".join(f"{line}\n" for line in lines))
        self._write("report.md", as_markdown(report))
        self._write("report.json", json.dumps(report, indent=2) + "\n")

    def plot(self, report: Report) -> None:
        try:
            from t5spec.evaluation.plot import draw
        except ImportError:
            warnings.warn(
                "no plot: that needs `pip install matplotlib`", T5SpecWarning, stacklevel=3
            )
            return
        with write_atomically(self._path / "plot.png") as file:
            draw(report, file)

    def _write(self, name: str, text: str) -> None:
        with write_atomically(self._path / name) as file:
            file.write(text.encode(errors="replace"))
