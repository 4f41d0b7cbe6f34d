"""Valid JSON as a tree that keeps how it is written. A node's key is its path, as `a.b[0]`."""

import json
import re

from t5spec.formats.catalogues.grafting import Keys, Node

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_MEMBER = re.compile(
    rf"(?:\s*+,)?(?P<space>\s*+)(?P<head>(?P<name>{_STRING})\s*+:\s*+)?"
    rf"(?P<value>{_STRING}|[\[\]{{}}]|[^\s,\]}}]++)"
)


def tree_of(text: str) -> Node:
    keys, opened = Keys(), [Node("", "", "", [], "")]
    for member in _MEMBER.finditer(text):
        space, head, value = member["space"], member["head"] or "", member["value"]
        if value in "]}":
            done = opened.pop()._replace(tail=space + value)
        else:
            parent = opened[-1]
            step = f".{json.loads(member['name'])}" if head else f"[{len(parent.children or ())}]"
            path = parent.key + step if opened[2:] else step.removeprefix(".") if opened[1:] else ""
            done = Node(keys.unique(path), space, head, None, value, member.start("value"), ",")
        if value in "[{":
            opened.append(done._replace(head=head + value, children=[]))
        elif (siblings := opened[-1].children) is not None:
            siblings.append(done)
    return done._replace(tail=done.tail + text[len(text.rstrip()) :])


def name_of(member: Node) -> str:
    """Empty for a list's."""
    return json.loads(found[0]) if (found := re.match(_STRING, member.head)) else ""
