"""A folder of Parquet or JSON Lines files, whose texts Ray's workers translate."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from t5spec.checkpoint.hf.freshness import commit_of
from t5spec.checkpoint.locate import locate
from t5spec.checkpoint.store.cache import cached_path
from t5spec.cluster.connection import check_installed, connected
from t5spec.cluster.pool import translate_texts
from t5spec.decoding.options import split_settings
from t5spec.decoding.pair import AUTO, DraftChoice, Loading, is_name
from t5spec.decoding.results import Stats
from t5spec.errors import OptionError, OptionWarning, T5SpecError
from t5spec.formats.base import FileOptions
from t5spec.formats.registry import format_of
from t5spec.formats.textfile import TextFile
from t5spec.jobs.conflicts import PathConflicts
from t5spec.jobs.folder import FolderSource
from t5spec.jobs.resuming.identity import MARKS, Marks, chosen, job_identity
from t5spec.jobs.sources import Warn
from t5spec.jobs.workers import Item
from t5spec.text.languages.tasks import Task


class TableFolder(FolderSource):
    """Its tables, all or none. Other files are left out."""

    skips_bad_files = is_updatable = False

    def __init__(self, path: Path | None, options: FileOptions, warn: Warn) -> None:
        check_installed()
        if path is None or not path.is_dir():
            raise OptionError("`ray` needs a folder of files as `input`, and a new one as `output`")
        super().__init__(path, options, warn)
        if not self.files:
            raise T5SpecError(f"{path} has no .parquet or .jsonl files; name a folder that has")
        for name in (name for name in self.copied if _is_shown(name) and (path / name).is_file()):
            warn(OptionWarning(f"{name} is neither Parquet nor JSON Lines, and is left out"))
        self.copied = []

    def enter_output(self, output: Path, conflicts: PathConflicts) -> None:
        if output.is_dir() and any(output.iterdir()):
            raise OptionError(f"{output} exists already; name a new folder as `output`")
        super().enter_output(output, conflicts)

    def _is_translated(self, name: Path, file: TextFile) -> bool:
        is_table = format_of(name) in ("parquet", "jsonl") or name.suffix.lower() == ".json"
        return is_table and _is_shown(name) and (self._folder / name).is_file()

    def _has_messages(self, name: Path) -> bool:
        return False


def _is_shown(name: Path) -> bool:
    return not any(part.startswith((".", "_")) for part in name.parts)


class RayWorkers:
    """Only the texts travel, and this process loads no model. `keywords` are `Translator`'s."""

    def __init__(self, address: str, keywords: dict[str, Any], threads: int | None) -> None:
        self._address, self._keywords, self._threads = address, keywords, threads

    def identity(self, task: Task, marks: Marks = MARKS) -> dict[str, Any]:
        keywords = {name: value for name, value in self._keywords.items() if name not in vars(task)}
        loading = chosen(replace(Loading.taken_from(keywords), progress=False))

        def mark(model: DraftChoice) -> object:
            if not is_name(model):
                return model if model == AUTO else type(model).__name__
            return {"weights": marks.stored(locate(model, progress=True)), **loading}

        models = mark(keywords.pop("model")), mark(keywords.pop("draft_model"))
        options, limits = split_settings(**keywords)
        return job_identity(task, options, limits.max_kv_size, *models)

    def translated(
        self, items: Callable[[], Iterator[Item]], task: Task, *, is_pipe: bool
    ) -> Generator[Item, None, None]:
        keywords = self._keywords | vars(task) | {"progress": False}
        del keywords["examples"], keywords["gains"]  # each worker has its memory's and its model's
        for role in ("model", "draft_model"):  # a worker has another current folder
            if isinstance(name := keywords[role], str) and Path(name).exists():
                keywords[role] = str(Path(name).resolve())
        names = (name for name in map(keywords.get, ("model", "draft_model")) if is_name(name))
        keywords["commits"] = {name: commit_of(cached_path(str(name))) for name in names}
        count = sum(item.is_wanted for item in items())
        texts = (item.record.words for item in items() if item.record and item.is_wanted)
        with (
            connected(self._address) as ray,
            closing(translate_texts(ray, texts, count, keywords, self._threads)) as results,
        ):
            for item in items():
                if item.record and item.is_wanted:
                    source, entry = next(results, (None, None))
                    if source != item.record.words:
                        name = item.input.file.name
                        raise T5SpecError(f"{name} changed during the job; run it again")
                    item = item._replace(entry=entry, stats=Stats())
                yield item
