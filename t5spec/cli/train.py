"""`t5spec train`."""

from collections.abc import Sequence
from pathlib import Path

from t5spec.cli import flags
from t5spec.decoding.pair import DEFAULT_MODEL
from t5spec.model.devices import DEVICES, set_threads
from t5spec.progress import note
from t5spec.training.train import train

_PASSED_ON = "target", "source", "draft_model", "prefix", "passes", "seed", "device", "revision"


def run(arguments: Sequence[str]) -> None:
    parser = flags.Parser("train", "Teach a model your translations, and its draft to keep up.")
    add = parser.add_argument
    add(
        "--input",
        type=Path,
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="a memory, TMX, PO, XLIFF, a table with a column for each language, or a JSON "
        "catalogue and then its translations",
    )
    add("--output", type=Path, required=True, metavar="FOLDER", help="then works as a model's name")
    flags.add_language_flags(parser)
    add(
        "--draft-only",
        action="store_true",
        help="only make it faster; this needs no translations, and changes no text",
    )
    add("--passes", type=int, metavar="N", help="over the input (default: by its size)")
    add("--seed", type=int, metavar="N", help="default: 0")
    add = (group := parser.add_argument_group("models")).add_argument
    flags.add_name_flags(group, DEFAULT_MODEL)
    flags.add_draft_flag(group)
    add("--prefix", metavar="TEXT", help="what its prompts start with, as for a new language")
    add("--device", choices=DEVICES, help="default: gpu if there is one")
    add("--threads", type=int, metavar="N", help="default: one for each usable CPU")
    args = parser.parse_args(arguments)
    if args.threads is not None:
        set_threads(args.threads)
    options = flags.given(args, [*_PASSED_ON, "draft_only"])
    print(train(args.model, args.input, args.output, progress=True, **options), flush=True)
    note(f"Use the model in {args.output} with --model-name {args.output}.")
