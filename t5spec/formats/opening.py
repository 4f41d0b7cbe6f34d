"""Opens a file or a pipe in its format. This needs no model."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from t5spec.checkpoint.fingerprint import state_of
from t5spec.errors import OptionError, T5SpecError, first_line
from t5spec.formats import registry as formats
from t5spec.formats.base import FileOptions, Format, Reading, Record
from t5spec.formats.documents.cues import Cues
from t5spec.formats.registry import format_of
from t5spec.formats.tables import arrow
from t5spec.formats.textfile import TextFile, check_encoding
from t5spec.text.prepare.preparing import check_size


@dataclass
class Input:
    file: TextFile
    kind: str
    format: Format

    def __post_init__(self) -> None:
        self._state = self._state_now()

    @property
    def is_pipe(self) -> bool:
        """It can be read only once, and may keep its reader waiting."""
        return self.kind != "dataset" and is_pipe(self.file)

    def records(self) -> Iterator[Record]:
        for record in self.format.records():
            check_size(record.words, f"{self.file.name}, {record.place}")
            yield record

    def check_unchanged(self) -> None:
        if self._state_now() != self._state:
            raise T5SpecError(f"{self.file.name} changed during the job; run it again")

    def _state_now(self) -> list[int] | None:
        return state_of(self.file.path) if self.file.path and self.file.path.is_file() else None


def is_pipe(file: TextFile) -> bool:
    return not (file.path and file.path.is_file())


def kind_of(path: Path | None, options: FileOptions, output: Path | None) -> str:
    """With no `path`, that of standard input."""
    if path and not path.exists():
        raise T5SpecError(f"{path} doesn't exist; check the path")
    if options.format not in (None, *formats.FORMATS):
        raise OptionError(f"`format` must be one of {', '.join(formats.FORMATS)}")
    return options.format or format_of(path or output) or "txt"


def open_input(file: TextFile, named: Path | None, reading: Reading, output: Path | None) -> Input:
    """`named` is the input's path as it was given, and `output` tells what to write it as."""
    kind = kind_of(named, reading.options, output)
    if not reading.options.format:
        formats.refuse_unhandled(named)
    check_encoding(reading.options.output_encoding, "output_encoding")
    for option in formats.unused_options(reading, kind):
        raise OptionError(
            f"{file.name} is read as {kind}, which has no use for `{option}`; "
            "drop that, or name another `format`"
        )
    reading = replace(reading, options=replace(reading.options, format=kind))
    if kind == "parquet":
        return Input(file, kind, arrow.open_parquet(file, reading, table_format(output, kind)))
    _check_output_name(file.name, kind, named, output)
    if reading.task and reading.task.raw:
        if kind in formats.DOCUMENTS:
            raise OptionError(f"`raw` would break {file.name}; drop it, or give `format` txt")
        if kind in ("srt", "vtt"):
            return Input(file, kind, Cues(file, reading))
    return Input(file, kind, formats.reader_of(kind)(file, reading))


def _check_output_name(name: str, kind: str, named: Path | None, output: Path | None) -> None:
    formats.refuse_unreadable(output)
    fitting = {None, kind, format_of(named), "txt"}
    fitting |= {"json", "jsonl"} if kind in ("json", "jsonl") else set()
    fitting |= {"md", "html", "po", "xliff"} if kind == "txt" else set()
    if format_of(output) not in fitting:
        raise OptionError(f"{name} is {kind}, and so is its translation; rename the `output`")


def table_format(output: Path | None, otherwise: str) -> str:
    formats.refuse_unreadable(output)
    kind = (format_of(output) or otherwise) if output else "jsonl"
    if (kind := "jsonl" if kind == "json" else kind) not in arrow.OUTPUT_FORMATS:
        raise OptionError(
            f"a table can't be written as {kind}; end the `output` in "
            f".{', .'.join(arrow.OUTPUT_FORMATS)}"
        )
    return kind


@contextmanager
def open_for_reading(path: Path | None, options: FileOptions) -> Iterator[Input]:
    """For texts that are only read: a table's column, or else lines, whatever the suffix."""
    kind = kind_of(path, options, None)
    if not options.format and kind not in (*formats.TABLES, "json", "srt", "vtt"):
        formats.refuse_unreadable(path)
        options = replace(options, format="txt")
    with rereadable(TextFile(str(path or "standard input"), path, options.encoding)) as file:
        if kind in ("srt", "vtt"):  # a translation has the same cues, but not the same sentences
            yield Input(file, kind, Cues(file, Reading(replace(options, format=kind))))
        else:
            yield open_input(file, path, Reading(options), None)


@contextmanager
def rereadable(file: TextFile) -> Iterator[TextFile]:
    """A pipe is read to its end, into a temporary file."""
    if not is_pipe(file):
        yield file
        return
    with tempfile.NamedTemporaryFile() as copy:
        try:
            copy.writelines(file.chunks())
            copy.flush()
        except OSError as error:
            raise T5SpecError(
                f"can't keep a copy of {file.name}: {first_line(error)}; "
                "set TMPDIR to another folder"
            ) from error
        yield replace(file, path=Path(copy.name))
