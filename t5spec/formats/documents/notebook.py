"""Jupyter's notebooks. Each Markdown cell is a document, and in an update each cell a message."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from t5spec.errors import T5SpecError
from t5spec.formats.apps.monolingual import Monolingual
from t5spec.formats.base import Record
from t5spec.formats.catalogues.grafting import Member
from t5spec.formats.catalogues.json_tree import name_of, tree_of
from t5spec.formats.documents.markdown.blocks import Markdown, linked_fragments
from t5spec.formats.splicing.buffer import records_of
from t5spec.formats.splicing.passage import Passage
from t5spec.formats.tables.jsonl import not_json


class Notebook(Monolingual):
    separator = ","

    def find_passages(self) -> None:
        text, name = self.buffer.text, self.file.name
        try:
            cells = json.loads(text)["cells"]
            sources = ["".join(cell["source"]) for cell in cells]
        except (ValueError, RecursionError) as error:
            raise T5SpecError(f"{not_json(name, error)}; mend it") from None
        except (KeyError, TypeError):
            raise T5SpecError(
                f"{name} is no notebook of format 4; save it again in Jupyter"
            ) from None
        linked = linked_fragments("\n".join(sources))
        root, self._passages = tree_of(text), dict[str, list[Passage]]()
        [listing] = (each for each in root.children or () if name_of(each) == "cells")
        members = []
        for number, (member, cell) in enumerate(zip(listing.children or (), cells, strict=True), 1):
            key, written = f"cell {number}", member._replace(space="").written(",")
            members.append(Member(key, member.space, "", None, written, member.start))
            if cell.get("cell_type") == "markdown":
                file = replace(self.file, name=f"{name}, {key}")
                own = Markdown(file, replace(self.reading, linked=linked), sources[number - 1])
                self._passages[key] = own.buffer.passages
                for passage in self._passages[key]:
                    passage.place = key
                source = next(each for each in member.children or () if name_of(each) == "source")
                old = source._replace(space="").written(",")[len(source.head.removesuffix("[")) :]
                self.buffer.splice(
                    source.start, source.start + len(old), partial(_written, own, old)
                )
        others = (
            m._replace(key=f"<{m.key}", children=None, head="", tail=m.written(",")[len(m.space) :])
            for m in root.children or ()
        )
        children = [listing._replace(children=members) if m.key == "<cells" else m for m in others]
        self.tree = root._replace(children=children)

    def records(self) -> Iterator[Record]:
        return records_of(self.passages_of(self.leaves.values()))

    def passages_of(self, leaves: Iterable[Member]) -> Iterator[Passage]:
        return (passage for leaf in leaves for passage in self._passages.get(leaf.key, ()))

    def words_of(self, leaf: Member) -> str:
        cell = json.loads(leaf.tail)
        return f"{''.join(cell['source'])}" if cell.get("cell_type") == "markdown" else leaf.tail


def _written(cell: Markdown, old: str) -> str | None:
    """As a string or as a list of lines, and laid out as it was."""
    if (text := cell.buffer.translated()) == cell.buffer.text:
        return None
    if not (layout := re.fullmatch(r"\[(\s*).*?(\s*)\]", old, re.S)):
        return json.dumps(text, ensure_ascii=False)
    lines = (json.dumps(line, ensure_ascii=False) for line in re.findall(r"[^\n]*\n|[^\n]+", text))
    return f"[{layout[1]}{f',{layout[1]}'.join(lines)}{layout[2]}]"
