"""i18next's plurals, whose forms each have a key: `books_one` and `books_other`."""

import re
from collections.abc import Iterator

from t5spec.formats.catalogues.grafting import Member
from t5spec.formats.catalogues.json_tree import name_of, tree_of
from t5spec.text.languages.plurals import categories_of

FORM = re.compile(r"(.+)_(zero|one|two|few|many|other|plural)")


def with_all_forms(text: str, language: str | None) -> tuple[str, list[int]]:
    """Each form that the language needs begins as a copy of `other`. Also where lines are added."""
    parts, added, done, size = [], [], 0, 0
    for at, copy in sorted(_missing(tree_of(text), language), key=lambda each: each[0]):
        parts += [text[done:at], copy]
        size, done = size + at - done + len(copy), at
        added += [size] * copy.count("\n")
    return "".join(parts) + text[done:], added


def _missing(parent: Member, language: str | None) -> Iterator[tuple[int, str]]:
    names = set(map(name_of, parent.children or ()))
    for member in parent.children or ():
        yield from _missing(member, language)
        stem, _, form = name_of(member).rpartition("_")
        if form == "other" and f"{stem}_one" in names and member.tail.startswith('"'):
            before, _, after = member.head.rpartition("other")
            for own in categories_of(language, is_ordinal=stem.endswith("_ordinal")):
                if before and f"{stem}_{own}" not in names:
                    copy = f"{before}{own}{after}{member.tail},{member.space}"
                    yield member.start - len(member.head), copy
