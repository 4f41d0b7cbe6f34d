"""Checks a text and cuts it into sentences. This needs no model, and any thread may do it."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, starmap
from typing import NamedTuple

from t5spec.decoding.prompts import Vocabulary, check_text
from t5spec.errors import T5SpecError
from t5spec.text.languages.alphabet import Alphabet, alphabet_for
from t5spec.text.languages.tasks import Task
from t5spec.text.pieces import blanked
from t5spec.text.prepare.icu import OPENING
from t5spec.text.prepare.spans import Kind, Segment, find_spans, plain, with_plain_letters
from t5spec.text.prepare.splitting import is_wrapped, split_text, unwrapped

MAX_TEXT_CHARACTERS = 1_000_000
HARD_WRAPPED = (
    "the text seems to be hard-wrapped, and its lines were translated one by one; "
    "--paragraphs (paragraphs=True) joins them"
)


class Prepared(NamedTuple):
    task: Task
    alphabet: Alphabet
    parts: list[str | Segment]  # its sentences, and the strings between them that stay as they are
    warnings: list[str]
    tokens: Sequence[int] = ()  # a raw prompt that no text spells


def check_size(text: str, what: str = "the text") -> None:
    check_text(text, what)
    if len(text) > MAX_TEXT_CHARACTERS:
        raise T5SpecError(f"{what} is longer than {MAX_TEXT_CHARACTERS:,} characters; split it")


def check(text: str, task: Task, vocabulary: Vocabulary) -> None:
    """Raises all that `prepare` would, and sooner."""
    check_size(text)
    if task.raw and text.strip():
        vocabulary.source(task.prefix + text)


def prepare(given: str | Segment, task: Task, vocabulary: Vocabulary) -> Prepared:
    """A `Segment` is from a parser, which has resolved its references and joined its lines."""
    text = given.text if isinstance(given, Segment) else given
    check(text, task, vocabulary)
    text = str(text)  # not NumPy's kind
    alphabet = alphabet_for(vocabulary.tokenizer, task.source, task.target)
    if task.raw:
        return Prepared(task, alphabet, [Segment(text) if text.strip() else text], [])
    parsed = given if isinstance(given, Segment) else None
    whole = _completed(parsed, task, alphabet) if parsed else _guessed(text, task, alphabet)
    parts = [part for part in _remembered(whole, task) or split_text(whole, task.source) if part]
    warnings = list(_warnings(whole))
    if not parsed and _is_hard_wrapped(whole):
        warnings.append(HARD_WRAPPED)
    return Prepared(task, alphabet, parts, warnings)


def prepare_tokens(tokens: Sequence[int], task: Task, vocabulary: Vocabulary) -> Prepared:
    alphabet = alphabet_for(vocabulary.tokenizer, None, None)
    return Prepared(task, alphabet, [Segment(str(tokens))], [], tokens)


def _remembered(whole: Segment, task: Task) -> list[str | Segment]:
    """A text that the memory has whole, as an imported message, isn't cut into sentences."""
    text = whole.text
    known = task.memory and task.memory.recall(core := text.strip())
    if not known or known.count("\n") != core.count("\n"):
        return []
    start = text.index(core)
    spans = (
        s.shifted(-start) for s in whole.spans if start <= s.start and s.end <= start + len(core)
    )
    return [text[:start], Segment(core, tuple(spans)), text[start + len(core) :]]


def _guessed(text: str, task: Task, alphabet: Alphabet) -> Segment:
    whole = _with_spans(plain(text), task, alphabet)
    if (text := with_plain_letters(whole)) != whole.text:
        whole = _with_spans(text, task, alphabet)
    if not task.paragraphs:
        return whole
    return _with_spans(unwrapped(whole, warily=task.paragraphs == "auto"), task, alphabet)


def _completed(parsed: Segment, task: Task, alphabet: Alphabet) -> Segment:
    """With the spans that no parser knows of, such as placeholders, addresses and emoji."""
    ranges = [(span.start, span.end) for span in parsed.spans]
    found = find_spans(blanked(parsed.text, ranges, '"'), alphabet.carries, task.protect)
    taken = {at for start, end in ranges for at in range(start, end)}
    choices = [span for span in found if span.kind is Kind.CHOICE]
    others = (span for span in found if taken.isdisjoint(range(span.start, span.end)))
    return parsed.with_spans([*others, *choices])


def _with_spans(text: str, task: Task, alphabet: Alphabet) -> Segment:
    return Segment(text, find_spans(text, alphabet.carries, task.protect))


def _warnings(whole: Segment) -> Iterator[str]:
    settled = (s for s in whole.spans if s.kind is Kind.CHOICE or whole.text[s.start] != "{")
    if "{" in whole.text and OPENING.search(
        blanked(whole.text, ((s.start, s.end) for s in settled))
    ):
        yield "an ICU plural or select is incomplete, too long or too deep, and may be untranslated"


def _is_hard_wrapped(whole: Segment) -> bool:
    # Bullets and code begin no sentence's second half.
    breaks = ((span.start, span.end) for span in whole.spans if span.kind is Kind.BREAK)
    lines = blanked(whole.text, breaks, "|").splitlines() if "\n" in whole.text else []
    return any(starmap(is_wrapped, pairwise(lines)))
