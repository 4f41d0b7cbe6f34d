"""What a translation memory saves on a text that has changed a little."""

import re
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.setup import Setup, race, show
from t5spec import Translator
from t5spec.formats.tables.cells import write_table
from t5spec.jobs.aids.memory_file import COLUMNS, MemoryFile
from t5spec.text.memory import Memory

_ROWS = 100_000
_OTHER_WORDS = ("new", "small", "second", "local")


def _changed(line: str, number: int) -> str:
    """One of its words, at a place that moves from line to line."""
    words = list(re.finditer(r"\b[a-z]{4,}\b", line)) or list(re.finditer(r"\w+", line))
    word = words[number * 7 % len(words)]
    return line[: word.start()] + _OTHER_WORDS[number % len(_OTHER_WORDS)] + line[word.end() :]


class _Frozen(Memory):
    """Learns nothing more, so that each round does the same work."""

    def learn(self, sentences: object) -> None:
        pass


def run(setup: Setup) -> None:
    rows = [_compared(setup, quantize) for quantize in (None, "int8")]
    show(["", "seconds", "with the memory", "share", "same text"], rows)
    _show_opening(setup.lines)


def _compared(setup: Setup, quantize: str | None) -> list[object]:
    translator = Translator(setup.model, setup.draft, quantize=quantize, encoder_cache_bytes=0)
    memory, old = _Frozen(), translator.translate(setup.latency_set, "de")
    memory.replace((s.source, s.text) for each in old for s in each.sentences if not s.warnings)
    texts: dict[bool, dict[str, str]] = {False: {}, True: {}}

    def translate(line: str, remembers: bool) -> None:
        own = memory if remembers else None
        texts[remembers][line] = translator.translate(line, "de", memory=own).text

    changed = [_changed(line, number) for number, line in enumerate(setup.latency_set)]
    contestants = {str(each): partial(translate, remembers=each) for each in texts}
    without, with_it = race(contestants, changed, setup.rounds).values()
    figures = f"{without:.2f}", f"{with_it:.2f}", f"{with_it / without:.0%}"
    return [quantize or "default", *figures, texts[False] == texts[True]]


def _show_opening(lines: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        texts = (f"{lines[number % len(lines)]} {number}" for number in range(_ROWS))
        rows = (dict(zip(COLUMNS, ("de", text, text), strict=True)) for text in texts)
        write_table(path := Path(folder, "memory.csv"), rows)
        started = time.perf_counter()
        MemoryFile(path, "de").nearest(lines[0])
        show(["rows", "seconds to open"], [[_ROWS, f"{time.perf_counter() - started:.2f}"]])
