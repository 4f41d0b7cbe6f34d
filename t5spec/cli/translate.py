"""`t5spec translate`."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Any, BinaryIO

from t5spec.atomic import check_writable, write_atomically
from t5spec.checkpoint.locate import describe
from t5spec.cli import display, flags
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.results import Stats
from t5spec.errors import OptionError
from t5spec.files.base import FileOptions, default_output_column
from t5spec.files.inputs import open_file, open_split
from t5spec.files.job import FileJob
from t5spec.text.languages import Languages, Task
from t5spec.text.pipeline import Pipeline, check_size
from t5spec.translator import Translator

_FILE_FLAGS = ("column", "output_column", "format", "encoding", "delimiter", "no_header", "ray")


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = flags.Parser(
        "translate", "Translate a prompt, a text, a file, a data set or standard input."
    )
    add = parser.add_argument_group("input and output").add_argument
    add("--prompt", type=flags.utf8_text, help="the model's whole input, with its task prefix")
    add("--text", type=flags.utf8_text, help="plain text to translate")
    add("--input", type=flags.path_or_standard, metavar="PATH", help="default: standard input")
    add("--output", type=flags.path_or_standard, metavar="PATH", help="default: standard output")
    add("--paragraphs", action="store_true", help="join hard-wrapped lines first")
    add("--json", action="store_true", help="write an object for each text, with its statistics")
    add("--verbose", action="store_true", help="show timings, and colour drafted tokens")
    flags.add_text_flags(parser)
    files = parser.add_argument_group("files and data sets")
    flags.add_reading_flags(files)
    files.add_argument("--output-column", metavar="NAME", help="default: translation_<code>")
    files.add_argument(
        "--ray",
        nargs="?",
        const="local",
        metavar="ADDRESS",
        help="translate a folder of Parquet or JSON Lines files on Ray",
    )
    flags.add_model_flags(parser)
    flags.add_decoding_flags(parser)
    args = parser.parse_args(arguments)

    flags.refuse_together(
        args, "prompt", "text", "input", "dataset", "target", "source", *_FILE_FLAGS
    )
    flags.refuse_together(args, "text", "input", "dataset", *_FILE_FLAGS)
    flags.refuse_together(args, "dataset", "input", "ray")
    flags.refuse_together(args, "ray", "json", "encoding", "delimiter", "no_header")
    flags.check_dataset_flags(args)
    if not arguments:
        raise OptionError("nothing to translate; give `prompt`, or `target` with `text` or `input`")
    return args


def run(arguments: Sequence[str]) -> None:
    args = _parse(arguments)
    keywords = flags.translator_keywords(args)
    if args.output and not args.ray:
        check_writable(args.output)
        _refuse_own_input(args)
    languages = Languages(describe(args.model), args.prefix)
    layer = {"raw": args.raw, "paragraphs": args.paragraphs}
    if args.prompt is not None:
        _translate_text(args, keywords, *languages.split_prompt(args.prompt, **layer))
        return
    task = languages.task(args.target, args.source, **layer)
    if args.text is not None:
        _translate_text(args, keywords, task, args.text)
    elif args.ray:
        _translate_folder(args, keywords, task)
    else:
        _translate_file(args, keywords, task)


def _refuse_own_input(args: argparse.Namespace) -> None:
    if args.prompt is not None or args.text is not None:
        return
    with suppress(OSError):  # one of the two doesn't exist
        if args.dataset:
            is_own = args.output.resolve().is_relative_to(Path(args.dataset).resolve(strict=True))
        else:
            is_own = os.path.samestat(args.output.stat(), os.stat(args.input or 0))  # noqa: PTH116
        if is_own:
            raise OptionError("the output would replace or alter the input; name another `output`")


def _translate_text(
    args: argparse.Namespace, keywords: dict[str, Any], task: Task, text: str
) -> None:
    check_size(text)
    decoder = Translator(**keywords).decoder
    pipeline = Pipeline(decoder)
    document = pipeline.open(task).add(text)
    with ExitStack() as stack:
        out: BinaryIO = sys.stdout.buffer
        if args.output:
            out = stack.enter_context(write_atomically(args.output))
        colour = args.verbose and not args.output and display.uses_colour()
        for piece in pipeline.stream(document):
            if not args.json:
                out.write((display.coloured(piece) if colour else piece.text).encode())
                out.flush()
        translation = document.translation()
        if args.json:
            fields = translation.as_dict() | {"backend": decoder.model.backend}
            out.write(json.dumps(fields, ensure_ascii=False).encode())
        out.write(b"" if translation.text.endswith("\n") and not args.json else b"\n")
        out.flush()
    for warning in translation.warnings:
        display.warn(warning)
    _show_stats(args, decoder, translation.stats)


def _translate_file(args: argparse.Namespace, keywords: dict[str, Any], task: Task) -> None:
    options = _file_options(args, task)
    named_output = None if args.json else args.output  # the one whose name tells its format
    with ExitStack() as stack:
        if args.dataset:
            source = open_split(args.dataset, args.config, args.split, options, named_output)
        else:
            source = stack.enter_context(
                open_file(args.input, options, named_output, spool=bool(args.output))
            )
        # On a terminal, the lines themselves show the progress.
        progress = display.Progress(source.count(), shown=args.output or not sys.stdout.isatty())
        stack.callback(progress.close)
        # A job remembers whole translations, so an encoder cache would only take up memory.
        decoder = Translator(**keywords, encoder_cache_bytes=0).decoder
        job = FileJob(decoder, task, source, progress, as_json=args.json)
        if args.output:
            job.run_to_file(args.output, options)
        else:
            job.run_to_stream(sys.stdout.buffer)
    _show_stats(args, decoder, progress.stats)


def _translate_folder(args: argparse.Namespace, keywords: dict[str, Any], task: Task) -> None:
    from t5spec.cluster.folder import FolderJob

    job = FolderJob(args.input, args.output, _file_options(args, task))
    for name in job.skipped:
        display.warn(f"{name} is neither Parquet nor JSON Lines, and is left out")
    with closing(display.Progress(job.count)) as progress:
        job.run(args.ray, task, keywords, args.threads, progress)
    display.note(f"Translated {job.count:,} texts into {args.output}.")


def _file_options(args: argparse.Namespace, task: Task) -> FileOptions:
    given = flags.given(args, flags.field_names(FileOptions))
    return FileOptions(**{"output_column": default_output_column(task.target), **given})


def _show_stats(args: argparse.Namespace, decoder: SpeculativeDecoder, stats: Stats) -> None:
    if stats.n_tokens and (args.verbose or not args.json):
        display.show_stats(stats, decoder.model.backend, verbose=args.verbose)
