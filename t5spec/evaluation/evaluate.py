"""Runs an evaluation: the target alone, the draft alone, and each speculative setting."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import Any

from t5spec.checkpoint.load import Model, load_model
from t5spec.checkpoint.locate import ModelName
from t5spec.decoding.drafting.drafters import PromptLookup
from t5spec.decoding.options import PLAIN, check_real, split_settings
from t5spec.decoding.pair import AUTO, DEFAULT_MODEL, DraftChoice, Loading, is_name, load_pair
from t5spec.errors import OptionError, T5SpecError
from t5spec.evaluation import environment
from t5spec.evaluation.advice import Run, as_flags, recommend
from t5spec.evaluation.report import FORMAT_VERSION, ReportFolder
from t5spec.evaluation.scores import Scorer
from t5spec.evaluation.summary import Report
from t5spec.evaluation.timing import Measurement, Translate, measure, speed_figures
from t5spec.text.languages import Task
from t5spec.text.preparing import check_size
from t5spec.translator import DeferredTranslator, Translator


def evaluate(
    texts: Sequence[str],
    references: Sequence[str] | Sequence[Sequence[str]] | None = None,
    target: str | None = None,
    source: str | None = None,
    *,
    model: Model | ModelName = DEFAULT_MODEL,
    draft_model: DraftChoice = AUTO,
    num_draft: int | str | Sequence[int | str] = "auto",
    delta: float | Sequence[float] = 0.0,
    batch_size: int = 1,
    raw: bool = False,
    prefix: str | None = None,
    tokenize: str | None = None,
    max_bleu_drop: float = 0.5,
    data_name: str = "the given data",
    output: str | os.PathLike[str] | None = None,
    **keywords: Any,
) -> Report:
    """Returns what `report.json` holds, and with `output`, keeps it in that folder as it grows.

    `references` is a line for each text, or several such lists. Without any, the report has speed,
    agreement and doubts. `num_draft` and `delta` may be lists to sweep.
    `keywords` are `Translator`'s.
    """
    reference_lists = _checked_data(texts, references)
    check_real("max_bleu_drop", max_bleu_drop, 0, 100)
    loading = Loading.taken_from(keywords)
    keywords.pop("encoder_cache_bytes", None)
    glossary = keywords.get("glossary")
    task = DeferredTranslator(model, prefix=prefix).task(target, source, keywords, raw=raw)
    sweep = _sweep(num_draft, delta, {"batch_size": batch_size, **keywords})
    scorer = Scorer(reference_lists, task.target, tokenize)
    folder = None if output is None else ReportFolder(Path(output))

    large, draft = load_pair(model, draft_model, loading)
    draft = draft or PromptLookup()

    def contestant(model: Model, draft: DraftChoice, options: dict[str, Any]) -> Translate:
        # Nothing that one run computed may serve another.
        options = keywords | options | {"batch_size": batch_size, "encoder_cache_bytes": 0}
        options |= {"prefix": task.prefix, "retry": task.retry, "glossary": task.glossary}
        translator = Translator(model, draft, **options)
        return lambda batch: translator.translate(batch, task.target, task.source, raw=raw)

    draft_name = draft.name if isinstance(draft, Model) else type(draft).__name__
    draft_source = draft_model if is_name(draft_model) else draft_name
    placement = {key: value for key, value in asdict(loading).items() if key != "progress"}
    digest = hashlib.sha256(repr((list(texts), reference_lists)).encode()).hexdigest()
    report: Report = {
        "format_version": FORMAT_VERSION,
        "data": {"name": data_name, "n_texts": len(texts), "sha256": digest},
        "settings": {"model": large.name, "weights": large.fingerprint, "draft_model": draft_name}
        | {"batch_size": batch_size, "max_bleu_drop": max_bleu_drop, "tokenize": tokenize}
        | _as_settings(task)
        | placement
        | {"options": keywords, "sweep": sweep},
        "hardware": environment.hardware(large.network.ops),
        "versions": environment.versions("sacrebleu"),
        "signatures": scorer.signatures,
    }
    runs, baseline = folder.unfinished(report) if folder else ([], [])
    report["runs"] = runs
    shared = {"model_name": model if is_name(model) else large.name, "prefix": prefix}
    shared |= placement | keywords | {"glossary": glossary if is_name(glossary) else None}
    drafting = {"draft_model_name": draft_source if isinstance(draft, Model) else None}
    drafting |= {"drafter": "lookup" if isinstance(draft, PromptLookup) else None}

    for run_name, setting in sweep.items():
        if any(run["name"] == run_name for run in runs):
            continue
        # The target runs again beside every setting, so that drift can't pass for a speed-up.
        contestants = {"target": contestant(large, None, PLAIN)}
        if not runs and isinstance(draft, Model):
            # Alone it runs as a user would run it, and not in the int4 in which it drafts.
            is_ours = draft is not draft_model and draft.network.is_draft
            alone = (
                load_model(draft_source, device="cpu", quantize=loading.quantize)
                if is_ours
                else draft
            )
            contestants["draft"] = contestant(alone, None, PLAIN)
        contestants[run_name] = contestant(large, draft, setting)
        label = run_name if loading.progress else None
        results = measure(list(contestants.values()), texts, batch_size, label)
        fresh = dict(zip(contestants, results, strict=True))
        plain = fresh.pop("target") if runs else fresh["target"]
        baseline = baseline or plain.hypotheses
        runs += [_run(n, sweep.get(n), each, plain, baseline, scorer) for n, each in fresh.items()]
        advice = recommend(runs, max_bleu_drop, len(texts))
        flags = as_flags(shared if advice["run"] == "target" else shared | drafting)
        flags += "" if task.retry else " --no-retry"
        report["recommendation"] = advice | {"flags": f"{flags} {advice['flags']}"}
        report["complete"] = run_name == next(reversed(sweep))
        if folder:
            folder.save(report, {f"{n}.txt": each.hypotheses for n, each in fresh.items()})
    if folder and reference_lists:
        folder.plot(report)
    return report


def _as_settings(task: Task) -> dict[str, Any]:
    """A setting that older reports lack appears only where it is set, so that they still resume."""
    settings = vars(task) | {"glossary": task.glossary and task.glossary.digest}
    defaults = {"retry": True, "glossary": None}
    return {key: value for key, value in settings.items() if (key, value) not in defaults.items()}


def _checked_data(texts: Sequence[str], references: Sequence[Any] | None) -> list[list[str]]:
    if isinstance(texts, str) or isinstance(references, str):
        raise T5SpecError("the texts and the references must be lists of strings")
    if not len(texts):
        raise T5SpecError("the data is empty; give at least one text")
    lists: list[list[str]] = []
    if references is not None:
        is_flat = not len(references) or isinstance(references[0], str)
        lists = [list(each) for each in ([references] if is_flat else references)]
    for each in lists:
        if len(each) != len(texts):
            raise T5SpecError(
                f"there are {len(texts)} texts and {len(each)} references; match them"
            )
    for kind, each in (("text", list(texts)), *(("reference", each) for each in lists)):
        for number, text in enumerate(each, 1):
            check_size(text, f"{kind} {number}")
        if not any(map(str.strip, each)):
            raise T5SpecError(f"every {kind} is empty; check the files or the columns")
    return lists


def _sweep(num_draft: Any, delta: Any, others: dict[str, Any]) -> dict[str, dict[str, Any]]:
    def listed(value: Any) -> list[Any]:
        is_list = isinstance(value, Iterable) and not isinstance(value, str)
        return list(dict.fromkeys(value)) if is_list else [value]

    settings = [{"num_draft": n, "delta": d} for n, d in product(listed(num_draft), listed(delta))]
    if not settings:
        raise OptionError("`num_draft` and `delta` need at least one value each")
    for setting in settings:
        if split_settings(**setting, **others)[0].num_beams > 1:
            raise OptionError("`num_beams` rules out drafting, which leaves nothing to compare")
        setting["delta"] = float(setting["delta"])
    if len(settings) == 1:
        return {"speculative": settings[0]}
    return {f"speculative-draft-{s['num_draft']}-delta-{s['delta']:g}": s for s in settings}


def _run(
    name: str,
    setting: dict[str, Any] | None,
    run: Measurement,
    plain: Measurement,
    baseline: list[str],
    scorer: Scorer,
) -> Run:
    identical = sum(map(str.__eq__, run.hypotheses, baseline)) / len(baseline)
    return (
        {"name": name, "hypotheses": f"{name}.txt", "identical": identical}
        | (setting or {"num_draft": 0, "delta": 0.0})
        | scorer.score(run.hypotheses, baseline)
        | speed_figures(run, plain)
    )
