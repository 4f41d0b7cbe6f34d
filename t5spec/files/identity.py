"""All that a job's text depends on. An unfinished job is taken up only if none of it changed."""

from dataclasses import fields, replace
from typing import Any

from t5spec.decoding.options import Options
from t5spec.files.base import FileOptions
from t5spec.text.languages import Task


def job_identity(
    digest: object,
    reading: FileOptions,
    task: Task,
    options: Options,
    max_kv_size: int | None,
    target: object,
    draft: object,
) -> dict[str, Any]:
    """`digest`, `target` and `draft` stand for the content of the input and of the two models."""
    if not options.draft_shapes_text:
        options, draft = replace(options, num_draft="auto"), None
    glossary = {"glossary": task.glossary.digest} if task.glossary else {}
    return {
        "input": digest,
        "reading": chosen(replace(reading, output_column=None)),
        # Whether a sentence was tried again doesn't make its translation unfit.
        "task": chosen(replace(task, retry=True)) | glossary,
        "options": chosen(options),
        "max_kv_size": max_kv_size,
        "target": target,
        "draft": draft,
    }


def chosen(settings: Any) -> dict[str, Any]:
    """Defaults are left out, so that a release with a new setting still knows an older job."""
    values = ((field, getattr(settings, field.name)) for field in fields(settings))
    return {field.name: value for field, value in values if value != field.default}
