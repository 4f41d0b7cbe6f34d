"""Plain text: each line is a record, unless a sentence or a block of code runs across lines."""

import sys
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import BinaryIO

import regex

from t5spec.formats.base import Reading, Record, Translated
from t5spec.formats.pipe import ReadAhead
from t5spec.formats.revisable import TextBlock
from t5spec.formats.textfile import TextFile, TextWriter, without_end
from t5spec.text.languages.data import pattern
from t5spec.text.languages.tasks import Task
from t5spec.text.prepare.code import LONG_QUOTE, begins_prose
from t5spec.text.prepare.lines import ends_sentence, may_run_on
from t5spec.text.prepare.preparing import MAX_TEXT_CHARACTERS, with_structure

_SIGNATURE = pattern("en", "signature")
_FENCE = regex.compile(rf"^\s*(?:```|~~~)(?!.*```)|\$\$|<!--|-->|{LONG_QUOTE.pattern}")
_MOST_HELD = 2000  # lines
_PATIENCE = 0.5  # seconds that an unfinished sentence waits for a pipe's next line


class _Translated:
    text = ""

    def take(self, text: str) -> None:
        self.text = text


class PlainText:
    keeps_layout = True

    def __init__(self, file: TextFile, reading: Reading) -> None:
        self._file, self._encoding = file, reading.options.output_encoding
        task = reading.task
        self._paragraphs = task.paragraphs if task and not task.raw else False

    def records(self) -> Iterator[Record]:
        lines: Iterator[str] = map(without_end, self._file.lines())
        if self._paragraphs == "auto":
            runs = _independent_runs(lines if self._file.path else ReadAhead(lines))
            lines = (text for run in runs for text in _connected(run))
        elif self._paragraphs:
            lines = _paragraphs(lines)
        number, before = 1, list[str]()
        for text in lines:
            yield Record(f"line {number}", text, before=tuple(before))
            before = [*before[-2:], text] if text.strip() and self._paragraphs == "auto" else []
            number += text.count("\n") + 1

    def write(self, out: BinaryIO, translated: Translated) -> None:
        writer = self._writer(out)
        for _, translation in translated:
            writer.write(f"{translation}\n")

    def blocks(self) -> list[TextBlock]:
        """A translation has its source's lines, so those are its blocks, unless they are joined."""
        self._file.check_size()
        blocks, lead, number = [], "", 1
        for record in self.records():
            own = [record._replace(rest=_Translated())]
            lines = [record.words] if self._paragraphs is True else record.words.split("\n")
            for at, line in enumerate(lines):
                if line.strip():
                    blocks.append(
                        TextBlock(f"line {number}", lead, line, own, rest=at, runs_on=at > 0)
                    )
                lead = "\n" if line.strip() else f"{lead}{line}\n"
                number += line.count("\n") + 1
        return [*blocks, TextBlock("its end", lead, "")]

    def translated(self, block: TextBlock) -> TextBlock:
        text = "".join(record.rest.text for record in block.records)
        is_whole = self._paragraphs is True or not text
        return block._replace(text=text if is_whole else text.split("\n")[block.rest])

    def write_blocks(self, out: BinaryIO, blocks: Sequence[TextBlock]) -> None:
        self._writer(out).write("".join(block.lead + block.text for block in blocks))

    def _writer(self, out: BinaryIO) -> TextWriter:
        is_stream = out is getattr(sys.stdout, "buffer", None)  # where a mark would be text
        return TextWriter(out, self._encoding, lambda: self._file.has_mark and not is_stream)


def _paragraphs(lines: Iterator[str]) -> Iterator[str]:
    """Each run of lines, and each blank line. An overlong run goes on at once, to be refused."""
    held, size = list[str](), 0
    for line in lines:
        if line.strip():
            held.append(line)
            size += len(line)
        if held and (not line.strip() or size > MAX_TEXT_CHARACTERS):
            yield "\n".join(held)
            held, size = [], 0
        if not line.strip():
            yield line
    if held:
        yield "\n".join(held)


def _independent_runs(lines: Iterator[str]) -> Iterator[list[str]]:
    """Cuts where no sentence and no code can run across, and where a pipe falls silent."""
    held, size, is_fenced = list[str](), 0, False
    for line in lines:
        is_full = len(held) == _MOST_HELD or size + len(line) > MAX_TEXT_CHARACTERS
        if held and (is_full or not (is_fenced or _may_belong(held[-1], line))):
            yield held
            held, size, is_fenced = [], 0, False
        held.append(line)
        size += len(line) + 1
        is_fenced ^= len(_FENCE.findall(line)) % 2 == 1
        is_finished = not is_fenced and begins_prose(line) and ends_sentence(line)
        if isinstance(lines, ReadAhead) and not lines.is_ready(0 if is_finished else _PATIENCE):
            yield held
            held, size = [], 0
    if held:
        yield held


def _may_belong(above: str, line: str) -> bool:
    if not begins_prose(line):
        return True
    return may_run_on(above, line) or bool(_SIGNATURE.search(f"{above}\n{line}"))


def _connected(lines: list[str]) -> Iterator[str]:
    """Joins the lines that a span runs across, and a signature to its closing."""
    text = "\n".join(lines)
    if len(lines) == 1:
        return iter(lines)
    spans = with_structure(text, Task()).spans
    joints = {at for s in spans if "\n" in text[s.start : s.end] for at in range(s.start, s.end)}
    joints |= {text.rfind("\n", 0, m.start()) for m in _SIGNATURE.finditer(text)}
    cuts = [at for at, letter in enumerate(text) if letter == "\n" and at not in joints]
    return (text[start + 1 : end] for start, end in pairwise([-1, *cuts, len(text)]))
