"""The tokenizer of a Hugging Face checkpoint."""

from pathlib import Path

from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.errors import T5SpecError

TOKENIZER_FILES = ("tokenizer.json",)


def read_tokenizer(folder: Path) -> Tokenizer:
    if (folder / "tokenizer.json").is_file():
        return Tokenizer((folder / "tokenizer.json").read_text("utf-8-sig", "replace"))
    raise T5SpecError(f"{folder} has no tokenizer.json; save the model's tokenizer there")
