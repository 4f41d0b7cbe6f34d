"""Translates a data set through `datasets.map`, and keeps the rows that raised no warning."""

import sys
from typing import Any

from datasets import Dataset

from t5spec import Translator

translator = Translator(sys.argv[1] if sys.argv[1:] else "t5-large")


def translate(batch: dict[str, list[str]]) -> dict[str, list[Any]]:
    translations = translator.translate(batch["text"], "de")
    return {
        "text": [each.text for each in translations],
        "confidence": [each.confidence for each in translations],
        "is_doubtful": [bool(each.warnings) for each in translations],
    }


dataset = Dataset.from_dict(
    {"text": ["Good morning.", "The ferry was cancelled."], "label": [1, 0]}
)
translated = dataset.map(translate, batched=True, batch_size=256)
print(translated.filter(lambda row: not row["is_doubtful"]).to_list())
