"""What a translator gives its tasks, unless a call brings its own."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from t5spec.atomic import PathName, as_path
from t5spec.errors import OptionError
from t5spec.jobs.aids.glossary_file import read_glossary
from t5spec.jobs.aids.memory_file import MemoryFile, language_of
from t5spec.text.glossary import Glossary
from t5spec.text.languages.tasks import Task
from t5spec.text.memory import Memory
from t5spec.text.prepare.custom_patterns import checked_patterns

GlossaryChoice = Mapping[str, str | None] | Glossary | PathName | None


class Aids:
    """Retries, a glossary, a memory, patterns and context. `keywords` are `Translator`'s."""

    def __init__(
        self,
        retry: bool,
        glossary: GlossaryChoice,
        memory: PathName | Memory | None,
        protect: object = None,
        context: bool = True,
        formality: str | None = None,
    ) -> None:
        if isinstance(glossary, Mapping) and glossary:
            glossary = Glossary(glossary)
        self.keywords: dict[str, Any] = {"retry": retry, "glossary": glossary, "memory": memory}
        self.keywords["protect"] = checked_patterns(protect)
        self.keywords |= {"context": context, "formality": formality}
        for name in ("glossary", "memory"):
            if isinstance(self.keywords[name], str | os.PathLike):
                self.keywords[name] = as_path(self.keywords[name], name).absolute()
        self._glossaries: dict[tuple[str | None, str | None], Glossary | None] = {}
        self._memories: dict[tuple[Path, str, str], MemoryFile] = {}

    @property
    def files(self) -> list[Path]:
        return [each for each in self.keywords.values() if isinstance(each, Path)]

    @property
    def glossary_file(self) -> Path | None:
        return own if isinstance(own := self.keywords["glossary"], Path) else None

    def taken_from(self, options: dict[str, Any]) -> dict[str, Any]:
        """Removes those that a call brings from its `options`."""
        return {name: options.pop(name) for name in self.keywords if name in options}

    def given_to(self, task: Task, own: Mapping[str, Any]) -> Task:
        retry, glossary, memory, protect, context, formality = (self.keywords | dict(own)).values()
        if not isinstance(retry, bool):
            raise OptionError(f"`retry` must be true or false, not {retry!r:.40}")
        for name in ("glossary", "memory", "protect"):
            if task.raw and own.get(name):
                raise OptionError(f"`raw` and `{name}` can't go together; drop one")
        if task.raw:
            return replace(task, retry=retry, formality=own.get("formality"))
        task = replace(task, retry=retry, context=context, formality=formality)
        if "glossary" not in own:  # the translator's is read once
            if (pair := (task.source, task.target)) not in self._glossaries:
                self._glossaries[pair] = _glossary(glossary, task)
            glossary = self._glossaries[pair]
        glossary, memory = _glossary(glossary, task), self._opened(memory, task)
        examples, patterns = memory.examples if memory else None, checked_patterns(protect)
        return replace(task, glossary=glossary, memory=memory, examples=examples, protect=patterns)

    def _opened(self, memory: object, task: Task) -> Memory | None:
        if memory is None or isinstance(memory, Memory):
            return memory
        key = as_path(memory, "memory").absolute(), language_of(task), task.source or ""
        if key not in self._memories:
            self._memories[key] = MemoryFile(*key)
        self._memories[key].refresh()
        return self._memories[key]


def _glossary(choice: object, task: Task) -> Glossary | None:
    if choice is None or isinstance(choice, Glossary):
        return choice
    if isinstance(choice, Mapping):
        return Glossary(choice) if choice else None
    if isinstance(choice, str | os.PathLike):
        return read_glossary(as_path(choice, "glossary"), task.source, task.target)
    raise OptionError(f"`glossary` must be a dict or a table's path, not {type(choice).__name__}")
