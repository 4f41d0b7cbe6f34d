"""What to put around a sentence, so that the model takes it for something else.

T5 invents or copies where a sentence looks like a web page's boilerplate, and speech seldom does.
"""

from t5spec.text.attempt import Brief, Frame
from t5spec.text.spans import Segment

_LONGEST_LABEL = 4  # words
_QUOTES = '"“”„«»'
_CLOSING = rf"\s*[{_QUOTES}](?:(?<![.!?]\s?.)([.!?])|[.!?]?)\s*$"
# Words before the quotation. Where the model wrote none, nothing can be told apart, so all goes.
_LEAD_IN = rf"^[^{_QUOTES}]+[{_QUOTES}]\s*(?=.*[{_QUOTES}]\W*$)|^.*|{_CLOSING}"

_QUOTED = Frame("“", "”", rf"^\s*[{_QUOTES}]\s*|{_CLOSING}")
_DASHED = Frame("– ", "", r"^\s*[-–—]\s*")
_SAID = Frame("He said: “", "”", _LEAD_IN)
_CLICKED = _SAID._replace(before="Click “")


def frames_for(segment: Segment, brief: Brief) -> list[Frame]:
    """The most promising first."""
    text = segment.text
    if text[0] in _QUOTES or text[-1] in _QUOTES:  # its own would go with ours
        return [_DASHED]
    if brief.task.source != "en":
        return [_QUOTED, _DASHED]
    if len(text.split()) > _LONGEST_LABEL or not text[-1].isalnum():
        return [_QUOTED, _SAID, _DASHED]
    return [_CLICKED, _QUOTED] if brief.styling.access_key else [_QUOTED, _CLICKED]
