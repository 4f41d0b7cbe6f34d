"""Closes a quotation that the model opened and forgot."""

import regex

from t5spec.text.pieces import Edit

QUOTES = '"“”„«»'
_MARK = regex.compile(rf"(?P<opening>«\s?|„|(?<![^\s(\[–—:])[\"“](?=\S))|[{QUOTES}]")
_CLOSING = {"«": "»", "“": "”", '"': '"'}
_ATTRIBUTED = regex.compile(r"[,?!][\"”] [^\"“”,]+$")  # as in `," she said.`


def closings(source: str, output: str, language: str | None) -> list[Edit]:
    """Nothing, if the source leaves one open too."""
    if not (unclosed := _unclosed(output)) or _unclosed(source):
        return []
    mark = unclosed[-1][0]
    closing = mark[1:] + _CLOSING.get(mark[0], "“" if language == "de" else "”")
    comma = output.rfind(", ", unclosed[-1].end())
    if _ATTRIBUTED.search(source) and comma > 0:
        return [Edit(comma, comma + 1, f"{closing},")]
    end = len(output.rstrip()) - 1
    return [Edit(end, end + 1, output[end] + closing)]


def _unclosed(text: str) -> list[regex.Match[str]]:
    if text.count("«") == text.count("»") and len(_MARK.findall(text)) % 2 == 0:
        return []  # whichever way they point
    opened = []
    for mark in _MARK.finditer(text):
        if mark["opening"]:
            opened.append(mark)
        elif opened:
            opened.pop()
    return opened
