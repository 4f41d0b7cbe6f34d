"""The formats by their names and their files' suffixes, and those that are refused."""

import importlib
from collections.abc import Callable
from pathlib import Path

from t5spec.errors import OptionError, T5SpecError
from t5spec.formats.base import Format, Reading
from t5spec.formats.textfile import TextFile

# Each is imported at its first use.
_READERS = {
    "txt": "plain.PlainText",
    "csv": "tables.delimited.Delimited",
    "tsv": "tables.delimited.Delimited",
    "jsonl": "tables.jsonl.JsonLines",
    "json": "catalogues.messages.open_json",
    "md": "documents.markdown.blocks.Markdown",
    "html": "documents.html.Html",
    "po": "catalogues.po.Catalogue",
    "xliff": "catalogues.xliff.Xliff",
    "srt": "documents.subtitles.Subtitles",
    "vtt": "documents.subtitles.Subtitles",
    "docx": "documents.docx.WordFile",
    "xlsx": "tables.xlsx.Workbook",
}
FORMATS = (*_READERS, "parquet")
TABLES = ("csv", "tsv", "jsonl", "parquet", "xlsx")
DOCUMENTS = ("md", "html", "po", "xliff", "docx")
STREAMED = ("txt", "jsonl")
BINARY = ("parquet", "docx", "xlsx")

_OTHER_SUFFIXES = {
    "jsonl": "ndjson",
    "tsv": "tab",
    "parquet": "pq",
    "json": "arb",
    "md": "markdown mdown mkd",
    "html": "htm xhtml",
    "po": "pot",
    "xliff": "xlf",
}
SUFFIXES = {kind: kind for kind in FORMATS} | {
    suffix: kind for kind, suffixes in _OTHER_SUFFIXES.items() for suffix in suffixes.split()
}
_UNREADABLE = "doc docm epub gz mo numbers odp ods odt pages pdf ppt pptx rtf xls xlsm zip"
# Line by line, these would come out broken. Perl's .pl is left out, because it is Polish too.
_STRUCTURED = {
    "YAML": "yaml yml",
    "XML": "xml svg resx plist stringsdict tmx dita ttml rss",
    "LaTeX": "tex bib",
    "reStructuredText": "rst",
    "AsciiDoc": "adoc asciidoc",
    "MDX": "mdx",
    "a notebook": "ipynb qmd rmd",
    "a file of settings": "toml ini cfg conf properties strings ftl json5 jsonc xcstrings",
    "SubStation Alpha": "ass ssa",
    "source code": "py js mjs jsx ts tsx vue svelte java kt swift c h cc cpp hpp cs go rs rb php "
    "sh bash bat ps1 sql css scss lua r dart scala",
}
_USED_BY = {
    "column": (*TABLES, "json"),
    "columns": (*TABLES, "json"),
    "delimiter": ("csv", "tsv"),
    "no_header": ("csv", "tsv", "xlsx"),
    "sheet": ("xlsx",),
    "encoding": tuple(set(FORMATS) - set(BINARY)),
    "output_encoding": tuple(set(FORMATS) - {"docx", "xlsx"}),
}


def format_of(path: Path | None) -> str | None:
    return SUFFIXES.get(suffix_of(path))


def suffix_of(path: Path | None) -> str:
    return path.suffix[1:].lower() if path else ""


def refuse_unreadable(path: Path | None) -> None:
    if (suffix := suffix_of(path)) in _UNREADABLE.split():
        raise T5SpecError(
            f"{path} is a {suffix.upper()} file, which t5spec can't read or write; "
            f"use {', '.join(FORMATS)}"
        )


def check_own_table(path: Path | None, option: str) -> None:
    """Of a glossary, a memory or a review."""
    refuse_unreadable(path)
    if (kind := format_of(path)) not in ("csv", "tsv", "txt", None):
        raise OptionError(f"the `{option}` {path} is {kind}; name a CSV or TSV table, .csv or .tsv")


def refuse_unhandled(path: Path | None) -> None:
    if suffix_of(path) == "pdf":
        raise OptionError(
            f"{path} is a PDF file, which t5spec can't read; export it as docx, or extract its "
            "text and read that with `format` txt"
        )
    refuse_unreadable(path)
    for name, suffixes in _STRUCTURED.items():
        if suffix_of(path) in suffixes.split():
            raise OptionError(
                f"{path} is {name}, whose structure t5spec can't keep; "
                "`format` txt reads it as plain text all the same"
            )


def unused_options(reading: Reading, kind: str) -> list[str]:
    options = vars(reading.options)
    return [name for name, kinds in _USED_BY.items() if options[name] and kind not in kinds]


def reader_of(kind: str) -> Callable[[TextFile, Reading], Format]:
    module, _, name = _READERS[kind].rpartition(".")
    return getattr(importlib.import_module(f"t5spec.formats.{module}"), name)  # type: ignore[no-any-return]
