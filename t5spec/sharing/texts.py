"""One text of a request, plain or HTML: what the model gets of it, and its translation."""

from collections.abc import Sequence

from t5spec.decoding.results import Stats
from t5spec.formats.base import FileOptions, Reading
from t5spec.formats.documents.html import HtmlReader
from t5spec.formats.splicing.manuscript import Manuscript
from t5spec.text.languages.tasks import Task
from t5spec.text.prepare.preparing import check_size
from t5spec.text.prepare.spans import Segment
from t5spec.text.translation import Translation


class Text:
    def __init__(self, text: str, task: Task) -> None:
        self.passages: Sequence[str | Segment] = [text]

    def translation(self, done: Sequence[Translation]) -> Translation:
        """From that of each passage."""
        return done[0]


class HtmlText(Text):
    def __init__(self, text: str, task: Task) -> None:
        check_size(text)
        self._manuscript = Manuscript("the text", text)
        HtmlReader(self._manuscript, Reading(FileOptions(), task)).read(text)
        self.passages = [passage.segment for passage in self._manuscript.passages] or [""]

    def translation(self, done: Sequence[Translation]) -> Translation:
        for passage, translation in zip(self._manuscript.passages, done, strict=False):
            passage.take(translation.text)
        return Translation(
            self._manuscript.translated(),
            list(dict.fromkeys(warning for each in done for warning in each.warnings)),
            Stats.total(each.stats for each in done),
            [token for each in done for token in each.tokens],
            "length" if any(each.finish_reason == "length" for each in done) else "stop",
            confidence=min(each.confidence for each in done),
        )
