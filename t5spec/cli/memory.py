"""`t5spec memory import` and `t5spec memory export`."""

from collections.abc import Sequence
from pathlib import Path

from t5spec.cli import flags
from t5spec.errors import OptionError
from t5spec.jobs.resources.exchange import export_pairs, import_pairs
from t5spec.progress import note


def run(arguments: Sequence[str]) -> None:
    parser = flags.Parser("memory", "Import people's translations into a memory, or export it.")
    add = parser.add_argument
    add("action", choices=("import", "export"))
    add("--memory", type=Path, required=True, metavar="FILE", help="a CSV file")
    add(
        "--input",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="TMX, PO, XLIFF, a table with a column for each language, or a JSON catalogue and "
        "then its translations",
    )
    add("--output", type=Path, metavar="FILE", help="the TMX file to write")
    flags.add_language_flags(parser)
    args = parser.parse_args(arguments)
    needed, unused = ("input", "output") if args.action == "import" else ("output", "input")
    if not getattr(args, needed) or getattr(args, unused):
        raise OptionError(f"{args.action} takes `{needed}`, and no `{unused}`")
    if args.action == "export":
        count = export_pairs(args.memory, args.output, args.source, args.target)
        note(f"Wrote {count:,} pairs to {args.output}.")
        return
    done = import_pairs(args.memory, args.input, args.source, args.target)
    note(f"Added {done.n_added:,} pairs to {args.memory}.")
    for count, remark in (
        (done.n_known, "Known already"),
        (done.n_unchecked, "Left out, as fuzzy, needing a review, or t5spec's own"),
        (done.n_disputed, "Sources with several translations, of which the commonest was taken"),
        (done.n_overruled, "Rows by a person that an added one now outranks"),
    ):
        if count:
            note(f"{remark}: {count:,}.")
