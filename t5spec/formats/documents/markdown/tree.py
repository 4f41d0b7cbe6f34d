"""pulldown-cmark's events, as a tree whose nodes know their places in the text."""

import re
from dataclasses import dataclass, field
from typing import Any

import pyromark
from pyromark import Options

from t5spec.formats.splicing.manuscript import Manuscript, character_offsets

MAX_DEPTH = 100
OPTIONS = (
    Options.ENABLE_TABLES
    | Options.ENABLE_FOOTNOTES
    | Options.ENABLE_STRIKETHROUGH
    | Options.ENABLE_TASKLISTS
    | Options.ENABLE_HEADING_ATTRIBUTES
    | Options.ENABLE_MATH
    | Options.ENABLE_GFM
)


@dataclass(slots=True)
class Node:
    kind: str
    start: int
    end: int
    value: Any = None
    children: list["Node"] = field(default_factory=list)


def parse(manuscript: Manuscript, text: str, start: int = 0) -> Node:
    """`text` stands for the manuscript's own from `start` on."""
    offsets, opened = character_offsets(text.encode()), [Node("", start, start + len(text))]
    for event, span in pyromark.events_with_range(text, options=OPTIONS):
        kind, value = _unpacked(event)
        if kind == "End":
            opened.pop()
            continue
        first, last = start + offsets[span["start"]], start + offsets[span["end"]]
        own, value = _unpacked(value) if kind == "Start" else (kind, value)
        opened[-1].children.append(node := Node(own, first, last, value))
        if kind == "Start":
            opened.append(node)
        if len(opened) > MAX_DEPTH:
            raise manuscript.damaged(first, f"is nested more than {MAX_DEPTH} deep")
    return opened[0]


def with_line_feeds(text: str) -> str:
    """Of the same length."""
    return re.sub(r"\r(?!\n)", "\n", text)


def kinds_in(text: str) -> list[str]:
    """Of the elements that begin in it, in order."""
    events = map(_unpacked, pyromark.events(text, options=OPTIONS))
    kinds = (_unpacked(value)[0] if kind == "Start" else kind for kind, value in events)
    return [kind for kind in kinds if kind not in ("Text", "End")]


def _unpacked(event: Any) -> tuple[str, Any]:
    return (event, None) if isinstance(event, str) else next(iter(event.items()))
