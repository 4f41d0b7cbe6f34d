"""What to put around a sentence, so that the model takes it for something else.

T5 invents or copies where a sentence looks like a web page's boilerplate, and speech seldom does.
It takes a lone label for a parliament's heading, and a greeting for a speech's.
"""

import regex

from t5spec.checkpoint.base import Description
from t5spec.checkpoint.family import Family, family_of
from t5spec.decoding.options import Options
from t5spec.text.attempts.attempt import Brief, Frame
from t5spec.text.checks.quotations import QUOTES
from t5spec.text.languages.data import pattern
from t5spec.text.prepare.spans import Segment

_LONGEST_LABEL = 4  # words
_ROOM = 32  # tokens for a label in its frame
_CLOSING = rf"\s*[{QUOTES}](?:(?<![.!?]\s?.)([.!?,;:…]+)|[.!?]?)\s*$"
# Words before the quotation. Where the model wrote none, nothing can be told apart, so all goes.
_LEAD_IN = rf"^[^{QUOTES}]+[{QUOTES}]\s*(?=.*[{QUOTES}]\W*$)|^.*|{_CLOSING}"

_QUOTED = Frame("“", "”", rf"^\s*[{QUOTES}]\s*|{_CLOSING}")
_QUOTED_ALONE = _QUOTED._replace(leftovers=rf"{_QUOTED.leftovers}|«\s?|\s?»|[{QUOTES}]")
_DASHED = Frame("– ", "", r"^\s*[-–—]\s*")
_SAID = Frame("He said: “", "”", _LEAD_IN)
_CLICKED = _SAID._replace(before="Click “")
_IN_A_MENU = Frame("File | Edit | ", "", r"^[^|]*\|[^|]*\|\s*|^.*")
_AN_OPTION = Frame(
    'Option "', '"', rf"^[^{QUOTES}]*[{QUOTES}]\s*(?=.*[{QUOTES}])|^.*|\s*[{QUOTES}][^{QUOTES}]*$"
)
_LABEL = regex.compile(rf"[^|{QUOTES}]*(?:[^|{QUOTES}.!?,;]|\.\.\.)")
GREETING = pattern("en", "greeting")
_THANKS_FIRST = r"^.*(?i:dank|merci|mul[ţț]um).*,.*"


def frames_labels(model: Description, options: Options) -> bool:
    """A trained model learnt its labels bare, and a frame takes tokens and can't be steered."""
    is_free = not (options.samples or options.constrains) and (options.max_tokens or _ROOM) >= _ROOM
    is_t5 = family_of(model.origin, model.config, model.tokenizer) is Family.T5
    return is_free and is_t5 and not model.schooling.languages


def first_frames(segment: Segment, brief: Brief) -> list[Frame | None]:
    """Each gets an attempt, whatever comes of the others."""
    if not (brief.frames_labels and brief.task.retry) or brief.prefix:
        return [None]
    if greeting := GREETING.fullmatch(segment.text):
        return [_in_a_letter("thank you for your letter.", has_comma=bool(greeting[1]))]
    is_label = _LABEL.fullmatch(segment.text) and len(segment.text.split()) <= _LONGEST_LABEL
    return [_IN_A_MENU, _AN_OPTION] if is_label else [None]


def frames_for(segment: Segment, brief: Brief) -> list[Frame | None]:
    """For a sentence that needs another attempt, the most promising first."""
    text = segment.text
    if text[0] in QUOTES or text[-1] in QUOTES:  # its own would go with ours
        return [_DASHED]
    # The model may close the quotation early, as before "he said".
    quoted = _QUOTED if regex.search(rf"[{QUOTES}]|(?<!\w)['‘]", text) else _QUOTED_ALONE
    if brief.task.source != "en":
        return [quoted, _DASHED]
    if greeting := GREETING.fullmatch(text):
        return [_in_a_letter("how are you?", has_comma=bool(greeting[1])), None, quoted]
    if None not in first_frames(segment, brief):
        return [None, _CLICKED, quoted]
    if len(text.split()) > _LONGEST_LABEL or not text[-1].isalnum():
        return [quoted, _SAID, _DASHED]
    is_button = brief.styling.access_key or text.isalpha()
    return [_CLICKED, quoted] if is_button else [quoted, _CLICKED]


def _in_a_letter(first_words: str, *, has_comma: bool) -> Frame:
    rest = r"(?<=,)[^,]*$" if has_comma else r",[^,]*$"
    after = f" {first_words}" if has_comma else f", {first_words}"
    return Frame("", after, f"{_THANKS_FIRST}|{rest}|^[^,]*$")
