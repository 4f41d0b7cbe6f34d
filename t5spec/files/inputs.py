"""Opens a file, a pipe or a data set in its format, and checks it before any model loads."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from t5spec.atomic import check_writable
from t5spec.errors import OptionError, T5SpecError, first_line, naming
from t5spec.files import arrow
from t5spec.files.base import FileOptions, Format, Record
from t5spec.files.dataset import load_split, open_dataset
from t5spec.files.delimited import Delimited
from t5spec.files.jsonl import JsonLines
from t5spec.files.lines import TextFile
from t5spec.files.plain import PlainText
from t5spec.files.subtitles import Subtitles
from t5spec.text.preparing import check_size

_TEXT_FORMATS: dict[str, Callable[[TextFile, FileOptions], Format]] = {
    "txt": PlainText,
    "csv": Delimited,
    "tsv": Delimited,
    "jsonl": JsonLines,
    "srt": Subtitles,
    "vtt": Subtitles,
}
FORMATS = (*_TEXT_FORMATS, "parquet")
_STREAMED = ("txt", "jsonl", "srt", "vtt")
_SUFFIXES = {"ndjson": "jsonl", "json": "jsonl", "tab": "tsv", "pq": "parquet"}
_REFUSED = "doc docx epub gz numbers odp ods odt pages pdf ppt pptx rtf xls xlsm xlsx zip ass ssa"
_USED_BY = {
    "column": ("csv", "tsv", "jsonl", "parquet"),
    "delimiter": ("csv", "tsv"),
    "no_header": ("csv", "tsv"),
    "encoding": tuple(_TEXT_FORMATS),
}


@dataclass(frozen=True)
class Input:
    name: str
    format: Format
    options: FileOptions  # as they were given
    digest: Callable[[], str]  # of the content
    is_pipe: bool = False  # it can be read only once, and may keep its reader waiting

    def records(self) -> Iterator[Record]:
        for record in self.format.records():
            if record.text is not None:
                check_size(record.text, f"{self.name}, {record.place}")
            yield record

    def count(self, check: Callable[[str], None]) -> int | None:
        """The number of texts, if it can be known. This finds any fault in the input, too."""
        if self.is_pipe:
            return None
        count = 0
        for record in self.records():
            if record.text is not None:
                with naming(f"{self.name}, {record.place}"):
                    check(record.text)
                count += 1
        return count


def check_output(output: Path, input: Path | None, *, is_dataset: bool = False) -> None:
    """With no `input`, that is standard input."""
    check_writable(output)
    with suppress(OSError):  # one of the two doesn't exist
        if input and is_dataset:
            is_own = output.resolve().is_relative_to(input.resolve(strict=True))
        else:
            is_own = os.path.samestat(output.stat(), os.stat(input or 0))  # noqa: PTH116
        if is_own:
            raise OptionError("the output would replace or alter the input; name another `output`")


def format_of(path: Path | None) -> str | None:
    suffix = path.suffix[1:].lower() if path else ""
    if suffix in _REFUSED.split():
        raise T5SpecError(
            f"{path} is a {suffix} file, which t5spec can't read or write; use {', '.join(FORMATS)}"
        )
    return suffix if suffix in FORMATS else _SUFFIXES.get(suffix)


@contextmanager
def open_file(
    path: Path | None, options: FileOptions, output: Path | None = None, *, spool: bool = False
) -> Iterator[Input]:
    """With no path, standard input. `spool` reads a pipe to its end first, into a file."""
    name = str(path or "standard input")
    if path and (path.is_dir() or not path.exists()):
        problem = (
            "is a folder; name a file in it" if path.is_dir() else "doesn't exist; check the path"
        )
        raise T5SpecError(f"{name} {problem}")
    kind = options.format or format_of(path) or (path is None and format_of(output)) or "txt"
    for option, formats in _USED_BY.items():
        if getattr(options, option) and kind not in formats:
            raise OptionError(
                f"{name} is read as {kind}, which has no use for `{option}`; "
                "drop that, or name another `format`"
            )
    given, options = options, replace(options, format=kind)
    file = TextFile(name, path, options.encoding)
    is_pipe = not (path and path.is_file())
    with ExitStack() as stack:
        if is_pipe and (spool or kind not in _STREAMED):
            file, is_pipe = stack.enter_context(_spooled(file)), False
        if kind == "parquet":
            assert file.path
            opened: Format = arrow.open_parquet(
                name, file.path, options, _table_format(output, kind)
            )
        elif format_of(output) not in (None, kind, format_of(path), "txt"):
            raise OptionError(f"{name} is {kind}, and so is its translation; rename the `output`")
        else:
            opened = _TEXT_FORMATS[kind](file, options)
        yield Input(name, opened, given, lambda: _digest(file), is_pipe)


def open_split(
    name: str, config: str | None, split: str | None, options: FileOptions, output: Path | None
) -> Input:
    output_format = _table_format(output, options.format or "jsonl")
    dataset = load_split(name, config, split)
    table = open_dataset(name, dataset, options, output_format)

    def digest() -> str:
        texts = hashlib.sha256()
        for record in table.records():
            texts.update(repr(record.text).encode())
        return texts.hexdigest()

    return Input(name, table, options, digest)


def _table_format(output: Path | None, otherwise: str) -> str:
    kind = (format_of(output) or otherwise) if output else "jsonl"
    if kind not in arrow.OUTPUT_FORMATS:
        raise OptionError(
            f"a table can't be written as {kind}; end the `output` in "
            f".{', .'.join(arrow.OUTPUT_FORMATS)}"
        )
    return kind


def _digest(file: TextFile) -> str:
    digest = hashlib.sha256()
    for chunk in file.chunks():
        digest.update(chunk)
    return digest.hexdigest()


@contextmanager
def _spooled(pipe: TextFile) -> Iterator[TextFile]:
    with tempfile.NamedTemporaryFile() as copy:
        try:
            copy.writelines(pipe.chunks())
            copy.flush()
        except OSError as error:
            raise T5SpecError(
                f"can't keep a copy of {pipe.name}: {first_line(error)}; "
                "set TMPDIR to another folder"
            ) from error
        yield replace(pipe, path=Path(copy.name))
