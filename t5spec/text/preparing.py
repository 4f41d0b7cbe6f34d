"""Checks a text and cuts it into sentences. This needs no model, and any thread may do it."""

from typing import NamedTuple

import regex

from t5spec.decoding.prompts import Vocabulary, check_text
from t5spec.errors import T5SpecError
from t5spec.text.alphabet import OTHER_LETTER, Alphabet, alphabet_for
from t5spec.text.languages import Task
from t5spec.text.spans import Segment, find_spans, plain
from t5spec.text.splitting import split_text, unwrapped

MAX_TEXT_CHARACTERS = 1_000_000
_OTHER_SCRIPT = regex.compile(rf"(?:{OTHER_LETTER.pattern}\W{{0,2}}){{12}}")


class Prepared(NamedTuple):
    task: Task
    alphabet: Alphabet
    parts: list[str | Segment]  # its sentences, and the strings between them that stay as they are
    warnings: list[str]


def check_size(text: str, what: str = "the text") -> None:
    check_text(text, what)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise T5SpecError(f"{what} is longer than {MAX_TEXT_CHARACTERS:,} characters; split it")


def check(text: str, task: Task, vocabulary: Vocabulary) -> None:
    """Raises all that `prepare` would, and sooner."""
    check_size(text)
    if task.raw and text.strip():
        vocabulary.source(task.prefix + text)


def prepare(text: str, task: Task, vocabulary: Vocabulary) -> Prepared:
    check(text, task, vocabulary)
    text = str(text)  # not NumPy's kind
    alphabet = alphabet_for(vocabulary.tokenizer, task.source, task.target)
    if task.raw:
        return Prepared(task, alphabet, [Segment(text) if text.strip() else text], [])
    text = plain(text)
    if task.paragraphs:
        text = unwrapped(Segment(text, find_spans(text, alphabet.carries)))
    whole = Segment(text, find_spans(text, alphabet.carries))
    parts = [part for part in split_text(whole, task.source) if part]
    kept = (part for part in parts if isinstance(part, str) and not part.isascii())
    warning = "text in a script that the model can't read is left as it was"
    return Prepared(
        task, alphabet, parts, [warning] if any(map(_OTHER_SCRIPT.search, kept)) else []
    )
