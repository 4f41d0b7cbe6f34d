"""Markdown's blocks: CommonMark and GitHub's, parsed by pulldown-cmark."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from urllib.parse import unquote

import regex

from t5spec.formats.documents.html import HtmlReader
from t5spec.formats.documents.markdown.front_matter import translate_front_matter
from t5spec.formats.documents.markdown.inline import TITLE, InlineReader, unescaped
from t5spec.formats.documents.markdown.tree import Node, parse, with_line_feeds
from t5spec.formats.documents.markdown.writing import InlineWriter
from t5spec.formats.splicing.manuscript import Prose
from t5spec.formats.splicing.passage import Inline, trimmed

_BLOCKS = frozenset(
    "BlockQuote CodeBlock FootnoteDefinition Heading HtmlBlock Item List Paragraph Rule "
    "Table TableCell TableHead TableRow TaskListMarker".split()
)
_DEFINITION = re.compile(
    r"\[(?:[^\[\]\\]|\\.){1,999}+\]:\s*+(?:<[^<>\n]*+>|\S++)[\s>]++" + TITLE + r"[ \t]*+\r?$",
    re.M,
)
_LINKED = re.compile(r"""(?:\]\(|\]:[ \t]*|href=)["'<]?[^\s#()"'<>]{0,500}#([^\s()"'<>]+)""")


def linked_fragments(text: str) -> set[str]:
    return {unquote(each).lower() for each in _LINKED.findall(text)}


class Markdown(Prose):
    def find_passages(self) -> None:
        manuscript = self.manuscript
        start = translate_front_matter(manuscript)
        self._html = HtmlReader(manuscript, self.reading.source)
        self._writer = InlineWriter(manuscript)
        self._inline = InlineReader(manuscript, self._html, self._writer, self.reading.source)
        self._linked, self._slugs = linked_fragments(manuscript.text), Counter[str]()
        root = parse(manuscript, start)
        self._read_block(root)
        self._read_definitions(root, start)

    def _read_block(self, block: Node) -> None:
        if block.kind == "HtmlBlock":
            self._read_html(block)
        elif block.kind == "CodeBlock":
            code = self.manuscript.text[block.start : block.end].rstrip()
            self.manuscript.block(block.start, block.start + len(code), block.kind)
        if block.kind in ("HtmlBlock", "CodeBlock"):
            return
        for is_block, run in groupby(block.children, lambda child: child.kind in _BLOCKS):
            if is_block:
                for child in run:
                    self._read_block(child)
            elif self._html.is_translating:
                self._read_prose(block, list(run))

    def _read_prose(self, block: Node, nodes: list[Node]) -> None:
        anchor = self._anchor(block) if block.kind == "Heading" else ""
        whole = self._inline.read(nodes)
        kind = block.kind if block.kind in ("Heading", "TableCell") else ""
        self.manuscript.block(whole[0].start, whole[-1].end, kind, anchor)
        if not (content := trimmed(whole)):
            return

        def write(translation: Sequence[Inline]) -> str:
            return self._writer.written(translation, block.kind) + anchor

        self.manuscript.translate(content[0].start, content[-1].end, content, write)

    def _anchor(self, heading: Node) -> str:
        """A heading's address comes from its words, so one that is linked to keeps its old one."""
        leaves = (leaf for leaf in _leaves(heading) if leaf.kind in ("Text", "Code"))
        slug = regex.sub(r"[^\w\- ]", "", "".join(leaf.value for leaf in leaves).strip().lower())
        earlier = self._slugs[slug := slug.replace(" ", "-")]
        self._slugs[slug] += 1
        slug += f"-{earlier}" if earlier else ""
        is_linked = slug in self._linked or slug in self.reading.linked
        return f'<a id="{slug}"></a>' if is_linked and not heading.value["id"] else ""

    def _read_html(self, block: Node) -> None:
        text, done, lines = self.manuscript.text, block.start, []
        for line in block.children:  # between them are the marks of any quotation or list
            lines += [" " * (line.start - done), text[line.start : (done := line.end)]]
        first = block.children[0] if block.children else block
        is_lone_tag = re.fullmatch(r"\s*<[^<>]*>\s*", text[first.start : first.end])
        self._html.read("".join(lines), block.start, first.end if is_lone_tag else 0)

    def _read_definitions(self, root: Node, start: int) -> None:
        """The parser doesn't tell of them, but they are all that it leaves uncovered."""
        leaves = sorted((leaf.start, leaf.end) for leaf in _leaves(root, through_links=False))
        for match in _DEFINITION.finditer(with_line_feeds(self.manuscript.text), start):
            before = bisect_right(leaves, (match.end(),))
            if (not before or leaves[before - 1][1] <= match.start()) and "\n" not in match[1]:
                self._inline.translate_title(match.span(1), unescaped(match[1][1:-1]))


def _leaves(node: Node, *, through_links: bool = True) -> Iterator[Node]:
    for child in node.children:
        if child.kind in _BLOCKS or (child.children and through_links):
            yield from _leaves(child, through_links=through_links)
        else:
            yield child
