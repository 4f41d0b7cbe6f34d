"""`t5spec convert`."""

from collections.abc import Sequence

from t5spec.checkpoint.convert import convert
from t5spec.cli.flags import Parser, add_checkpoint_flags, given
from t5spec.model.tensors import FLOAT_TYPES
from t5spec.progress import note


def run(arguments: Sequence[str]) -> None:
    parser = Parser("convert", "Write a Hugging Face checkpoint as one self-contained .npz file.")
    add_checkpoint_flags(parser, "t5-small")
    add = parser.add_argument
    add("--output", metavar="PATH", help="default: NAME.npz or NAME-int8.npz, with each / as -")
    add("--dtype", choices=list(FLOAT_TYPES), help="to store (default: the narrowest exact one)")
    args = parser.parse_args(arguments)
    path = convert(
        args.model, args.output, progress=True, **given(args, ["dtype", "quantize", "revision"])
    )
    note(f"Wrote {path} ({path.stat().st_size / 1e6:,.0f} MB).")
