"""The library's way to translate text."""

from collections.abc import Iterable, Iterator
from typing import Any, overload

from t5spec.checkpoint.load import Model, describe_model
from t5spec.checkpoint.locate import ModelName
from t5spec.decoding.context import split_settings
from t5spec.decoding.decoder import SpeculativeDecoder
from t5spec.decoding.pair import AUTO, DEFAULT_MODEL, DraftChoice, Loading, load_pair
from t5spec.errors import T5SpecError
from t5spec.text.languages import Languages
from t5spec.text.pieces import Piece
from t5spec.text.pipeline import Pipeline, Translation


class Translator:
    """Translates real text, and keeps its layout, its placeholders and its foreign letters.

    `draft_model` defaults to the small model of the target's family; None means no draft.
    `prefix` is what a fine-tuned model's prompts start with. `device`, `dtype`, `quantize` and
    `progress` are `load_model`'s, and `options` are `SpeculativeDecoder`'s.
    """

    def __init__(
        self,
        model: Model | ModelName = DEFAULT_MODEL,
        draft_model: DraftChoice = AUTO,
        *,
        prefix: str | None = None,
        device: str | None = None,
        draft_device: str | None = None,
        dtype: str | None = None,
        quantize: str | None = None,
        progress: bool = False,
        **options: Any,
    ) -> None:
        if split_settings(**options)[0].num_beams > 1 and draft_model == AUTO:
            draft_model = None  # beam search doesn't draft
        loading = Loading(device, draft_device, dtype, quantize, progress)
        self.decoder = SpeculativeDecoder(*load_pair(model, draft_model, loading), **options)
        self._languages = Languages(describe_model(self.decoder.model), prefix)

    @property
    def languages(self) -> dict[str, tuple[str, ...]]:
        """For each source language that the model's family knows, the codes of its targets."""
        return dict(self._languages.pairs)

    @overload
    def translate(
        self, text: str, target: str | None = None, source: str | None = None, **options: Any
    ) -> Translation: ...

    @overload
    def translate(
        self,
        text: Iterable[str],
        target: str | None = None,
        source: str | None = None,
        **options: Any,
    ) -> list[Translation]: ...

    def translate(
        self,
        text: str | Iterable[str],
        target: str | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: bool = False,
        **options: Any,
    ) -> Translation | list[Translation]:
        """A list gives a list. Languages are codes or names, and `source` defaults to English.

        `raw` gives the model's own output. `paragraphs` joins hard-wrapped lines.
        """
        if isinstance(text, bytes) or not isinstance(text, Iterable):
            raise T5SpecError(f"the text must be a string or a list, not {type(text).__name__}")
        pipeline = Pipeline(self.decoder)
        task = self._languages.task(target, source, raw=raw, paragraphs=paragraphs)
        job = pipeline.open(task, **options)
        documents = [job.add(each) for each in ([text] if isinstance(text, str) else text)]
        job.start_longest_first()
        while job.waiting or job.running:
            pipeline.step()
        translations = [document.translation() for document in documents]
        return translations[0] if isinstance(text, str) else translations

    def stream(
        self,
        text: str,
        target: str | None = None,
        source: str | None = None,
        *,
        raw: bool = False,
        paragraphs: bool = False,
        **options: Any,
    ) -> Iterator[Piece]:
        """Yield the translation as it is settled: pieces with `text`, `from_draft`, `corrected`."""
        pipeline = Pipeline(self.decoder)
        task = self._languages.task(target, source, raw=raw, paragraphs=paragraphs)
        return pipeline.stream(pipeline.open(task, **options).add(text))
