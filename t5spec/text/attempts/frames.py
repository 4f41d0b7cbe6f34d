"""What to put around a sentence, so that the model takes it for something else.

T5 invents or copies where a sentence looks like a web page's boilerplate, and speech seldom does.
"""

import regex

from t5spec.text.attempts.attempt import Brief, Frame
from t5spec.text.prepare.spans import Segment

_LONGEST_LABEL = 4  # words
_QUOTES = '"“”„«»'
_CLOSING = rf"\s*[{_QUOTES}](?:(?<![.!?]\s?.)([.!?,;:…]+)|[.!?]?)\s*$"
# Words before the quotation. Where the model wrote none, nothing can be told apart, so all goes.
_LEAD_IN = rf"^[^{_QUOTES}]+[{_QUOTES}]\s*(?=.*[{_QUOTES}]\W*$)|^.*|{_CLOSING}"

_QUOTED = Frame("“", "”", rf"^\s*[{_QUOTES}]\s*|{_CLOSING}")
_QUOTED_ALONE = _QUOTED._replace(leftovers=rf"{_QUOTED.leftovers}|«\s?|\s?»|[{_QUOTES}]")
_DASHED = Frame("– ", "", r"^\s*[-–—]\s*")
_SAID = Frame("He said: “", "”", _LEAD_IN)
_CLICKED = _SAID._replace(before="Click “")


def frames_for(segment: Segment, brief: Brief) -> list[Frame]:
    """The most promising first."""
    text = segment.text
    if text[0] in _QUOTES or text[-1] in _QUOTES:  # its own would go with ours
        return [_DASHED]
    # The model may close the quotation early, as before "he said".
    quoted = _QUOTED if regex.search(rf"[{_QUOTES}]|(?<!\w)['‘]", text) else _QUOTED_ALONE
    if brief.task.source != "en":
        return [quoted, _DASHED]
    if len(text.split()) > _LONGEST_LABEL or not text[-1].isalnum():
        return [quoted, _SAID, _DASHED]
    is_button = brief.styling.access_key or text.isalpha()
    return [_CLICKED, quoted] if is_button else [quoted, _CLICKED]
