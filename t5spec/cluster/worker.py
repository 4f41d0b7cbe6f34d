"""What runs on each of Ray's workers."""

import json
import warnings
from typing import Any

from t5spec.checkpoint.hf import freshness
from t5spec.checkpoint.locate import ModelName
from t5spec.decoding.pair import DEFAULT_MODEL
from t5spec.errors import T5SpecWarning, import_extra
from t5spec.formats.base import FileOptions, Reading, default_output_column
from t5spec.formats.tables.arrow import column_values, text_columns
from t5spec.formats.tables.nested import as_text
from t5spec.model.devices import set_threads
from t5spec.text.languages.tags import language_code, locale_of
from t5spec.text.languages.tasks import Paragraphs, Task
from t5spec.text.translation import Translation
from t5spec.translator import Translator


class RayTranslator:
    """For `Dataset.map_batches`, with `batch_format="pyarrow"`, "pandas" or "numpy".

    Each worker loads the models once, and uses the cores that Ray gave it. A batch gains
    `output_column`, and `warnings_column` if one is named. Without that, warnings are issued as
    `T5SpecWarning`s, which Ray shows in its log. `keywords` are `Translator`'s.
    """

    def __init__(
        self,
        model: ModelName = DEFAULT_MODEL,
        *,
        column: str | None = None,
        target: str | None = None,
        source: str | None = None,
        output_column: str | None = None,
        warnings_column: str | None = None,
        raw: bool = False,
        paragraphs: Paragraphs = "auto",
        **keywords: Any,
    ) -> None:
        ray = import_extra("ray", "ray", "translating on Ray")
        if ray.is_initialized() and (context := ray.get_runtime_context()).get_actor_id():
            set_threads(max(int(context.get_assigned_resources().get("CPU", 1)), 1))
        default_column = default_output_column(
            target and (locale_of(target) or language_code(target))
        )
        self._options = FileOptions(column=column, output_column=output_column or default_column)
        self._warnings_column = warnings_column
        self._task: dict[str, Any] = {"raw": raw, "paragraphs": paragraphs}
        self._task |= {"target": target, "source": source}
        self._translator = Translator(model, **keywords)

    def __call__(self, batch: Any) -> Any:
        import pyarrow as pa

        is_arrow = isinstance(batch, pa.Table)
        table = batch if is_arrow else self._text_table(batch)
        (path,) = text_columns(table.schema, Reading(self._options, Task()), "the data set")
        texts = [as_text(value, "the data set") for value in column_values(table, path)]
        done = iter(self._translator.translate([t for t in texts if t is not None], **self._task))
        results = [None if text is None else next(done) for text in texts]
        for name, values in self._columns(results).items():
            if is_arrow:
                batch = batch.append_column(name, pa.array(values, pa.string()))
            else:
                batch = batch.copy()
                batch[name] = values
        return batch

    def _columns(self, results: list[Translation | None]) -> dict[str | None, list[str | None]]:
        added = {self._options.output_column: [each.text if each else None for each in results]}
        if self._warnings_column:
            added[self._warnings_column] = ["\n".join(t.warnings) if t else None for t in results]
        else:
            for warning in (warning for each in results if each for warning in each.warnings):
                warnings.warn(warning, T5SpecWarning, stacklevel=1)
        return added

    @staticmethod
    def _text_table(batch: Any) -> Any:
        """The columns that Arrow can hold, as any with text is."""
        import pyarrow as pa

        columns = {}
        for name in batch:
            try:
                columns[name] = pa.array(batch[name], from_pandas=True)
            except pa.ArrowException:
                continue
        return pa.table(columns)


class EntryWorker(RayTranslator):
    """Gives each whole translation as JSON, for a job's journal."""

    def __init__(self, commits: dict[str, str | None], **keywords: Any) -> None:
        freshness.dictated = commits
        super().__init__(**keywords)

    def _columns(self, results: list[Translation | None]) -> dict[str | None, list[str | None]]:
        entries = [json.dumps(each.as_dict()) if each else None for each in results]
        return {self._options.output_column: entries}
