"""The texts of one request, plain or HTML. Reading them takes time, so do that off any loop."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from t5spec.decoding.options import PLAIN
from t5spec.formats.documents.html import HtmlReader
from t5spec.formats.splicing.manuscript import Manuscript
from t5spec.sharing.model_thread import Order, Reader
from t5spec.sharing.shared import SharedTranslator, Wish, each_named
from t5spec.text.languages.tasks import Task
from t5spec.text.pending import PendingText
from t5spec.text.pieces import Piece
from t5spec.text.pipeline import Client
from t5spec.text.prepare.preparing import Prepared, check_size
from t5spec.text.prepare.spans import Segment

_SPARE_BEAMS = 2  # one may be the translation itself, and another doubtful


def start_plain(prepared: Sequence[Prepared], client: Client, streams: bool = False) -> Reader:
    text = client.add(prepared[0])
    return lambda: (text.read() if streams else (), text.translation() if text.is_done else None)


class _Plain:
    def __init__(self, text: str, task: Task) -> None:
        self.passages: Sequence[str | Segment] = [text]

    def start(self, prepared: Sequence[Prepared], client: Client, streams: bool) -> Reader:
        return start_plain(prepared, client, streams)


class _Markup(_Plain):
    def __init__(self, text: str, task: Task) -> None:
        check_size(text)
        self._manuscript = Manuscript("the text", text, task.target)
        HtmlReader(self._manuscript, task.source or "en").read(text)
        self.passages = [passage.segment for passage in self._manuscript.passages]

    def start(self, prepared: Sequence[Prepared], client: Client, streams: bool) -> Reader:
        parts = [client.add(each) for each in prepared]
        whole = PendingText.joined(parts)

        def read() -> tuple[Sequence[Piece], Any]:
            if not whole.is_done:
                return (), None
            for passage, part in zip(self._manuscript.passages, parts, strict=True):
                passage.take(part.translation().text)
            text = self._manuscript.translated()
            return [Piece(text)], replace(whole.translation(), text=text)

        return read


class Texts:
    """The readers of its orders give `Piece`s, and then a `Translation`."""

    def __init__(
        self, shared: SharedTranslator, texts: Sequence[str], wish: Wish, *, is_html: bool
    ) -> None:
        def read(task: Task) -> list[_Plain]:
            return each_named(texts, lambda text: (_Markup if is_html else _Plain)(text, task))

        self._options, self.detected = wish.options, None
        self._texts = read(task := shared.first_task(wish))
        if wish.source == "auto":
            passages = (passage for text in self._texts for passage in text.passages)
            source, self.detected = shared.detected(wish.target, passages)
            first, task = task, shared.task(wish, source)
            if task.source != first.source:  # which decides what HTML's `lang` protects
                self._texts = read(task)
        self._prepared = each_named(
            self._texts, lambda text: [shared.core.prepare(each, task) for each in text.passages]
        )

    def order(self, *, streams: bool = False) -> Order:
        texts = zip(self._texts, self._prepared, strict=True)
        return Order(
            [partial(text.start, own, streams=streams) for text, own in texts], self._options
        )

    def search(self, count: int) -> Order:
        """For that many alternatives."""
        beams = {"num_beams": count + _SPARE_BEAMS, "num_alternatives": count + _SPARE_BEAMS - 1}
        return replace(
            self.order(), options=PLAIN | {"temperature": 0, "top_k": 0, "top_p": 1} | beams
        )

    def outline(self) -> dict[str, list[Any]]:
        """Their sentences, and what is kept between them."""
        prepared = [each for own in self._prepared for each in own]
        parts = [
            {"sentence": part.text} if isinstance(part, Segment) else {"kept": part}
            for text in prepared
            for part in text.parts
        ]
        return {"parts": parts, "warnings": [each for text in prepared for each in text.warnings]}
