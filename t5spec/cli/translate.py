"""`t5spec translate`."""

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, BinaryIO

from t5spec.atomic import check_writable, write_atomically
from t5spec.cli import display, flags
from t5spec.decoding.results import Stats
from t5spec.errors import OptionError
from t5spec.files.base import FileOptions, default_output_column
from t5spec.files.inputs import check_output, open_file, open_split
from t5spec.files.review import Review
from t5spec.progress import note
from t5spec.text.languages import Task
from t5spec.translator import DeferredTranslator, Translator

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
    add("--review", type=Path, metavar="FILE", help="write a table of the doubtful sentences")
    add("--paragraphs", action="store_true", help="join hard-wrapped lines first")
    add("--json", action="store_true", help="write an object for each text, with its statistics")
    add("--verbose", action="store_true", help="show timings, and colour drafted tokens")
    add(
        "--output-prefix",
        type=flags.utf8_text,
        metavar="TEXT",
        help="the words that one sentence's translation is to go on from",
    )
    add(
        "--num-alternatives",
        type=int,
        metavar="N",
        help="with --num-beams, also write the N next best, each after its score",
    )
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
    flags.refuse_together(args, "ray", "output_prefix", "num_alternatives")
    flags.check_dataset_flags(args)
    if not arguments:
        raise OptionError("nothing to translate; give `prompt`, or `target` with `text` or `input`")
    return args


def run(arguments: Sequence[str]) -> None:
    args = _parse(arguments)
    keywords = flags.translator_keywords(args)
    is_one_text = args.prompt is not None or args.text is not None
    if args.output and is_one_text:
        check_writable(args.output)
    elif args.output and not args.ray:
        input_path = Path(args.dataset) if args.dataset else args.input
        check_output(args.output, input_path, is_dataset=bool(args.dataset))
    review = Review(args.review, args.input, args.output, args.glossary)
    # A repeated sentence is translated once, so an encoder cache would only take up memory.
    translator = DeferredTranslator(**keywords, encoder_cache_bytes=0)
    layer = {"raw": args.raw, "paragraphs": args.paragraphs}
    if args.prompt is not None:
        task, text = translator.split_prompt(args.prompt, **layer)
    else:
        task, text = translator.task(args.target, args.source, **layer), args.text
    if is_one_text:
        _translate_text(args, translator, task, review, text)
    elif args.ray:
        _translate_folder(args, translator, task, review, keywords)
    else:
        _translate_file(args, translator, task, review)
    review.write()
    if args.review or not (is_one_text or task.raw):
        display.show_doubts(review)


def _translate_text(
    args: argparse.Namespace, translator: Translator, task: Task, review: Review, text: str
) -> None:
    pieces, document = translator.begin(text, task)
    with ExitStack() as stack:
        out: BinaryIO = sys.stdout.buffer
        if args.output:
            out = stack.enter_context(write_atomically(args.output))
        colour = args.verbose and not args.output and display.uses_colour()
        for piece in pieces:
            if not args.json:
                out.write((display.coloured(piece) if colour else piece.text).encode())
                out.flush()
        translation = document.translation()
        if args.json:
            fields = translation.as_dict() | {"backend": translator.decoder.model.backend}
            out.write(json.dumps(fields, ensure_ascii=False).encode())
        out.write(b"" if translation.text.endswith("\n") and not args.json else b"\n")
        for other in () if args.json else translation.alternatives:
            out.write(f"{other.score:.3f}\t{other.text.rstrip()}\n".encode())
        out.flush()
    review.add("the text", text, translation.as_dict())
    for warning in translation.warnings:
        display.warn(warning)
    _show_stats(args, translator, translation.stats)


def _translate_file(
    args: argparse.Namespace, translator: Translator, task: Task, review: Review
) -> None:
    options = _file_options(args, task)
    named_output = None if args.json else args.output  # the one whose name tells its format
    with ExitStack() as stack:
        if args.dataset:
            opened = open_split(args.dataset, args.config, args.split, options, named_output)
        else:
            opened = stack.enter_context(
                open_file(args.input, options, named_output, spool=bool(args.output))
            )
        # On a terminal, the lines themselves show the progress.
        progress = display.Progress(review, shown=args.output or not sys.stdout.isatty())
        stack.callback(progress.close)
        output = args.output or sys.stdout.buffer
        translator.translate_input(opened, output, task, progress, as_json=args.json)
    _show_stats(args, translator, progress.stats)


def _translate_folder(
    args: argparse.Namespace,
    translator: Translator,
    task: Task,
    review: Review,
    keywords: dict[str, Any],
) -> None:
    from t5spec.cluster.folder import FolderJob

    options = _file_options(args, task)
    job = FolderJob(args.input, args.output, options, lambda text: translator.check(text, task))
    for name in job.skipped:
        display.warn(f"{name} is neither Parquet nor JSON Lines, and is left out")
    with closing(display.Progress(review)) as progress:
        job.run(args.ray, task, keywords, args.threads, progress)
    note(f"Translated {job.count:,} texts into {args.output}.")


def _file_options(args: argparse.Namespace, task: Task) -> FileOptions:
    given = flags.given(args, flags.field_names(FileOptions))
    return FileOptions(**{"output_column": default_output_column(task.target), **given})


def _show_stats(args: argparse.Namespace, translator: Translator, stats: Stats) -> None:
    if stats.n_tokens and (args.verbose or not args.json):
        display.show_stats(stats, translator.decoder.model.backend, verbose=args.verbose)
