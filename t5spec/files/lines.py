"""Reads text line by line, in whichever encoding it was saved."""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from t5spec.errors import OptionError, T5SpecError, first_line

MAX_RECORD_CHARACTERS = 10_000_000

_CHUNK = 1 << 16
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_SIGNATURES = {
    b"%PDF-": "a PDF document",
    b"PK\x03\x04": "a zip archive, such as a docx or xlsx file",
    b"\xd0\xcf\x11\xe0": "a doc or xls file",
    b"{\\rtf": "an RTF document",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"PAR1\x15": "a Parquet file",
}
_UTF8_SEQUENCE = re.compile(rb"[\xc2-\xd1][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|\xf0[\x80-\xbf]{3}")
_NOT_WESTERN = re.compile(rb"[\xb0-\xff][\x80-\xff]{4}")  # whole words in another script


@dataclass(frozen=True)
class TextFile:
    """A file, or with no path, standard input."""

    name: str
    path: Path | None
    encoding: str | None = None

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding or "utf-8") + "a".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise OptionError(f"`encoding` can't be {self.encoding!r}; try cp1252") from None

    def chunks(self) -> Iterator[bytes]:
        try:
            # Unbuffered, so that a pipe's lines come as soon as they are written.
            with io.FileIO(self.path or 0, closefd=self.path is not None) as file:
                yield from iter(partial(file.read, _CHUNK), b"")
        except OSError as error:
            raise T5SpecError(f"can't read {self.name}: {first_line(error)}") from error

    def lines(self) -> Iterator[str]:
        """With their ends. Only a line feed ends a line, unless the file uses none."""
        pending, end, count = "", "", 0
        for text in self._texts():
            pending += text
            end = end or ("\n" if "\n" in pending else "\r" if "\r" in pending[:-1] else "")
            if end:
                *whole, pending = pending.split(end)
                for line in whole:
                    yield self._checked(line, count := count + 1) + end
            self._checked(pending, count + 1)
        if pending:
            yield pending

    def _checked(self, line: str, number: int) -> str:
        if len(line) > MAX_RECORD_CHARACTERS:
            raise T5SpecError(
                f"{self.name}, line {number} is longer than {MAX_RECORD_CHARACTERS:,} characters; "
                "split it"
            )
        return line

    def _texts(self) -> Iterator[str]:
        chunks = self.chunks()
        start = next(chunks, b"")
        while len(start) < 5 and b"\n" not in start and (more := next(chunks, b"")):
            start += more
        if kind := next((k for s, k in _SIGNATURES.items() if start.startswith(s)), None):
            raise T5SpecError(f"{self.name} is {kind}; save it as plain text or CSV")
        encoding = self.encoding or _marked_encoding(start)
        decoder = codecs.getincrementaldecoder(encoding)() if encoding else _Utf8OrWindows()
        line = 1
        for index, chunk in enumerate(chain([start], chunks, [b""])):
            try:
                text = decoder.decode(chunk, final=not chunk)
            except UnicodeError as error:
                line += chunk[: getattr(error, "start", 0)].count(b"\n")
                self._refuse_binary(b"\0" in chunk and not encoding)
                raise OptionError(
                    f"{self.name}, line {line} isn't {encoding or 'UTF-8 or Windows-1252'} like "
                    "the rest; mend it, or name the file's encoding with `encoding`"
                ) from None
            self._refuse_binary("\0" in text)
            line += text.count("\n")
            yield text if index else text.removeprefix("\ufeff")

    def _refuse_binary(self, is_binary: bool) -> None:
        if is_binary:
            raise OptionError(
                f"{self.name} is a binary file; give plain text, or name its `encoding`"
            )


def without_end(line: str) -> str:
    return line.removesuffix("\n").rstrip("\r")


def _marked_encoding(start: bytes) -> str | None:
    if marked := next((name for mark, name in _MARKS.items() if start.startswith(mark)), None):
        return marked
    # Without a mark, UTF-16 shows in the zero half of each Latin letter.
    even, odd = start[:400:2].count(0), start[1:400:2].count(0)
    if max(even, odd) > len(start[:400]) / 3 and min(even, odd) <= max(even, odd) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


class _Utf8OrWindows(codecs.BufferedIncrementalDecoder):
    """The first byte beyond ASCII decides. A mixture is an error: either reading garbles it."""

    _encoding: str | None = None

    def _buffer_decode(self, data: bytes, errors: str, final: bool) -> tuple[str, int]:  # type: ignore[override]
        if self._encoding != "cp1252":
            try:
                text, used = codecs.utf_8_decode(data, errors, final)
            except UnicodeDecodeError:
                if self._encoding or _UTF8_SEQUENCE.search(data):
                    raise
            else:
                self._encoding = self._encoding if text.isascii() else "utf-8"
                return text, used
        self._encoding = "cp1252"
        if doubt := _NOT_WESTERN.search(data) or re.search(rb"\xc3[\x80-\xbf]|\xe2\x80", data):
            raise UnicodeDecodeError("cp1252", data, *doubt.span(), "unlikely")
        return data.decode("cp1252"), len(data)
