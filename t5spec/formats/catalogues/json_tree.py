"""Valid JSON as a tree that keeps how it is written. A member's key is its path, with dots."""

import json
import re

from t5spec.formats.catalogues.grafting import Keys, Member

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_MEMBER = re.compile(
    rf"(?:\s*+,)?(?P<space>\s*+)(?P<head>(?P<name>{_STRING})\s*+:\s*+)?"
    rf"(?P<value>{_STRING}|[\[\]{{}}]|[^\s,\]}}]++)"
)


def tree_of(text: str) -> Member:
    keys, opened = Keys(), [Member("", "", "", [], "")]
    for member in _MEMBER.finditer(text):
        space, head, value = member["space"], member["head"] or "", member["value"]
        if value in "]}":
            done = opened.pop()._replace(tail=space + value)
        else:
            name = json.loads(member["name"]) if head else len(opened[-1].children or ())
            path = f"{opened[-1].key}.{name}" if opened[2:] else str(name) if opened[1:] else ""
            done = Member(keys.unique(path), space, head, None, value, member.start("value"))
        if value in "[{":
            opened.append(done._replace(head=head + value, children=[]))
        elif (siblings := opened[-1].children) is not None:
            siblings.append(done)
    return done._replace(tail=done.tail + text[len(text.rstrip()) :])


def name_of(member: Member) -> str:
    """Empty for a list's."""
    return json.loads(found[0]) if (found := re.match(_STRING, member.head)) else ""
