"""Plain text, line for line or paragraph by paragraph."""

import sys
from collections.abc import Iterator, Sequence
from typing import BinaryIO

from t5spec.formats.base import Reading, Record, Translated
from t5spec.formats.revisable import TextBlock
from t5spec.formats.textfile import TextFile, TextWriter, without_end
from t5spec.text.prepare.preparing import MAX_TEXT_CHARACTERS
from t5spec.text.prepare.splitting import is_wrapped


class _Translated:
    text = ""

    def take(self, text: str) -> None:
        self.text = text


class PlainText:
    keeps_layout = True

    def __init__(self, file: TextFile, reading: Reading) -> None:
        self._file, self._encoding = file, reading.options.output_encoding
        self._paragraphs = bool(reading.task and reading.task.paragraphs)

    def records(self) -> Iterator[Record]:
        held: list[str] = []
        first = size = 0
        previous: str | None = ""  # None once a run-on line has been found
        for number, line in enumerate(map(without_end, self._file.lines()), 1):
            joins = self._paragraphs and line.strip()
            if joins:
                first, size = (first, size + len(line)) if held else (number, len(line))
                held.append(line)
            # An overlong paragraph goes on at once, to be refused.
            if held and (not joins or size > MAX_TEXT_CHARACTERS):
                yield Record(f"line {first}", "\n".join(held))
                held = []
            if not joins:
                is_run_on = previous is not None and is_wrapped(previous, line)
                previous = None if is_run_on or previous is None else line
                yield Record(f"line {number}", line, is_run_on=is_run_on)
        if held:
            yield Record(f"line {first}", "\n".join(held))

    def write(self, out: BinaryIO, translated: Translated) -> None:
        writer = self._writer(out)
        for _, translation in translated:
            writer.write(f"{translation}\n")

    def blocks(self) -> list[TextBlock]:
        self._file.check_size()
        blocks, lead = [], ""
        for record in self.records():
            if record.words.strip():
                own = [record._replace(rest=_Translated())]
                blocks.append(TextBlock(record.place, lead, record.words, own))
            lead = "\n" if record.words.strip() else f"{lead}{record.words}\n"
        return [*blocks, TextBlock("its end", lead, "")]

    def translated(self, block: TextBlock) -> TextBlock:
        return block._replace(text="".join(record.rest.text for record in block.records))

    def write_blocks(self, out: BinaryIO, blocks: Sequence[TextBlock]) -> None:
        self._writer(out).write("".join(block.lead + block.text for block in blocks))

    def _writer(self, out: BinaryIO) -> TextWriter:
        is_stream = out is getattr(sys.stdout, "buffer", None)  # where a mark would be text
        return TextWriter(out, self._encoding, lambda: self._file.has_mark and not is_stream)
