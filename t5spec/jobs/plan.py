"""Names the outputs of each language, guards the files that are read, and runs the jobs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import BinaryIO

from t5spec.atomic import check_writable
from t5spec.errors import OptionError, T5SpecError
from t5spec.jobs.aids.memory_file import MemoryFile, remembering
from t5spec.jobs.conflicts import PathConflicts
from t5spec.jobs.job import Job
from t5spec.jobs.observer import Observer
from t5spec.jobs.review import Review, check_least_sure
from t5spec.jobs.sources import Source
from t5spec.jobs.updating.keeper import Mode
from t5spec.jobs.updating.record import record_path
from t5spec.jobs.workers import Workers
from t5spec.text.languages.tasks import Task

LANGUAGE = "{lang}"


def run_jobs(
    source: Source,
    output: Path | BinaryIO,
    tasks: Sequence[Task],
    workers: Workers,
    observer: Observer,
    check_text: Callable[[str, Task], None],
    review: Path | None,
    glossary: Path | None,
    as_json: bool,
    mode: Mode,
    least_sure: int = 0,
) -> None:
    """All are checked before any runs."""
    check_least_sure(least_sure, review)
    if (are_several := len(tasks) > 1) and not isinstance(output, Path):
        raise OptionError("several languages need an `output` to name their files after")
    if mode is not Mode.REPLACE and (
        as_json or not isinstance(output, Path) or not source.is_updatable
    ):
        raise OptionError(
            f"`{mode.name.lower()}` works on the `output` of a file or a folder, and not with "
            "`json`, `dataset` or `ray`"
        )
    conflicts = conflicts_for(tasks, glossary, source)
    places: list[tuple[Path | BinaryIO, Review]] = []
    for task in tasks:
        own = _for_language(output, task, are_several, source) if isinstance(output, Path) else None
        own_review = review and _for_language(review, task, are_several)
        if mode is Mode.CHECK:
            own_review = None
        else:
            for path, given in ((own, output), (own_review, review)):
                if path and (LANGUAGE in str(given) or path.parent == given):
                    _make_folder(path.parent)
            if own:
                _enter_output(source.named_for(task.target), own, conflicts, mode)
        places.append((own or output, Review(own_review, conflicts, source.path, least_sure)))
    named = output if isinstance(output, Path) and not as_json else None
    with source.opened(named, is_streamed=not isinstance(output, Path)):
        jobs = [
            Job(
                source.named_for(task.target),
                place,
                task,
                workers,
                observer,
                doubts,
                as_json=as_json,
                mode=mode,
            )
            for task, (place, doubts) in zip(tasks, places, strict=True)
        ]
        for job in jobs:
            job.check(check_text)
        for job, task in zip(jobs, tasks, strict=True):
            with remembering(task):
                job.run()
    if failures := list(dict.fromkeys(str(error) for job in jobs for error in job.failures)):
        count = "1 file" if len(failures) == 1 else f"{len(failures):,} files"
        raise OptionError(f"{count} failed, and all else was written; the first: {failures[0]}")


def conflicts_for(
    tasks: Sequence[Task], glossary: Path | None, source: Source | None = None
) -> PathConflicts:
    """With all that the tasks read, and their memory."""
    conflicts, memory = PathConflicts(), tasks[0].memory
    for path in source.translated if source else ():
        conflicts.reads(path, "the input")
    if glossary:
        conflicts.reads(glossary, "the `glossary`")
    # A memory may be kept in the folder that it serves, and is then only copied.
    if isinstance(memory, MemoryFile):
        conflicts.writes(memory.path, "the `memory`")
    if source and source.path:
        for name in source.copied:
            conflicts.reads(source.path / name, "the input")
    return conflicts


def _for_language(path: Path, task: Task, are_several: bool, source: Source | None = None) -> Path:
    """`{lang}` is replaced. Without one, `a.md` gives `a.de.md`, and a folder `a` gives `a/de`."""
    code = task.target or "translation"
    if LANGUAGE in str(path):
        return Path(str(path).replace(LANGUAGE, code))
    if not are_several:
        return path
    if source and source.is_folder:
        return path / code
    return path.with_name(f"{path.stem}.{code}{path.suffix}")


def _make_folder(path: Path) -> None:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise T5SpecError(f"can't make the folder {path}: {error.strerror}") from error


def _enter_output(source: Source, output: Path, conflicts: PathConflicts, mode: Mode) -> None:
    is_in_place = source.path and source.path.resolve() == output.resolve()
    if mode is Mode.UPDATE and source.is_bilingual and is_in_place:
        check_writable(output)
    else:
        source.enter_output(output, conflicts)
    if source.is_updatable:
        record = record_path(output.resolve(), source.is_folder)
        conflicts.writes_within(record.parent, Path(record.name))
