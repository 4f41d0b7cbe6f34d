"""An XLIFF file's units by their keys, and the tree that they hang in."""

from t5spec.formats.catalogues.grafting import Keys, Node
from t5spec.formats.splicing import xml
from t5spec.formats.splicing.buffer import SourceBuffer
from t5spec.formats.splicing.xml import Element

_UNITS, _GROUPS = ("trans-unit", "unit"), ("xliff", "file", "body", "group")


class Units:
    def __init__(self, buffer: SourceBuffer, root: Element) -> None:
        self._buffer, self._root, self._keys = buffer, root, Keys()
        self.by_key: dict[str, Element] = {}
        # Tools disagree on a file's name, so only several need theirs.
        self._has_several = sum(each.name == "file" for each in root.children) > 1
        self._tree = self._member(root, buffer.text[: root.start], "")

    def tree(self, like: Element | None = None) -> Node:
        """With the namespaces of `like` too."""
        head = xml.with_namespaces(self._buffer, self._root, like or self._root)
        tail = self._tree.tail + self._buffer.text[self._root.end :]
        return self._tree._replace(head=head, tail=tail)

    def leaf(self, key: str, id: str | None = None) -> Node:
        unit = self.by_key[key]
        changes = {} if id in (None, unit.get("id")) else {"id": xml.escape(str(id))}
        rest = self._buffer.text[unit.inner_start : unit.end]
        return Node(key, "", "", None, xml.start_tag(self._buffer, unit, changes) + rest)

    def _member(self, element: Element, space: str, file: str) -> Node:
        text, name = self._buffer.text, element.get("id") or element.get("resname") or ""
        if element.name == "file":
            name = (element.get("original") or name) if self._has_several else ""
            file = f"{name}: " if name else ""
        if element.name in _UNITS:
            self.by_key[key := self._keys.unique(file + name)] = element
        else:
            key = self._keys.unique(f"<{element.name}> {file}{name}")
        if element.name not in _GROUPS:
            return Node(key, space, "", None, text[element.start : element.end])
        children, done = [], element.inner_start
        for child in element.children:
            between, done = text[done : child.start], child.end
            if comments := between.rstrip():
                children.append(Node(self._keys.unique(f"<!{comments}"), "", "", None, comments))
            children.append(self._member(child, between[len(comments) :], file))
        head, tail = text[element.start : element.inner_start], text[done : element.end]
        if not tail:
            head, tail = f"{head.removesuffix('/>')}>", f"</{element.prefix}{element.name}>"
        return Node(key, space, head, children, tail)
