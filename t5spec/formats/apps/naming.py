"""How each platform shows a file's language in its path, and which files are plainly messages."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from t5spec.errors import T5SpecError
from t5spec.formats.registry import FORMATS, format_of
from t5spec.formats.textfile import TextFile
from t5spec.text.languages.tags import find_code

_TAG = r"(?P<tag>[a-z]{2,3}(?:[_-][A-Z][a-z]{3})?(?:[_-](?:[A-Z]{2}|\d{3}|br|pt|cn|tw|us|gb))?)"
_PLAIN_TAG = re.compile(r"[a-z]{2}(?:[_-][A-Z\d]\w+)*")  # "new" may be only a word
_ANDROID_TAG = r"(?P<tag>(?!car\b)[a-z]{2,3}(?:-r[A-Z]{2})?|b\+[\w+]+)"
_ANYWHERE = [rf"(?<![^/._-])(?={_TAG}\.\w+$)", rf"(?<![^/]){_TAG}(?=/)"]
# A platform's own place for it. Where that has no tag, the file is in the default language.
_PLACES = {
    "android": rf"(?<![^/])values(?:-m[cn]c\d+)*(?:-{_ANDROID_TAG})?(?=(?:-[^/]*)?/[^/]+$)",
    "strings": r"(?<![^/])(?P<tag>[^/]+)(?=\.lproj/)",
    "properties": r"(?=\.properties$)",
}
_BUNDLES = re.compile(r"(?i).*(?:messages?|strings|labels|texts?|bundle|i18n|l10n|lang|locales?)")


class LocalePath(NamedTuple):
    """A path, as what stands before and after its language. The default language has no code."""

    before: str
    code: str | None
    after: str
    is_certain: bool = True

    def is_in(self, language: str | None) -> bool:
        return self.code in (None, find_code(language))

    def path_in(self, language: str) -> Path:
        return Path(self.before + spelled(language, self.before, self.after) + self.after)


def spelled(language: str, before: str, after: str) -> str:
    """A language, as the platform spells it between those parts of a path."""
    code, *rest = re.split("[_-]", language)
    if rest and re.search(r"values[^/]*-$", before):
        is_region = len(rest) == 1 and len(rest[0]) == 2
        return f"{code}-r{rest[0]}" if is_region else "+".join(["b", code, *rest])
    if after.endswith((".arb", ".properties", ".po")) or before.endswith("_locales/"):
        return language.replace("-", "_")
    is_hyphened = after.endswith((".strings", ".ftl", ".yml", ".yaml")) or ".lproj" in after
    return language.replace("_", "-") if is_hyphened else language


def locale_paths(names: Collection[Path], source: str) -> dict[Path, LocalePath]:
    """Of the files whose paths name a language. A doubtful tag needs the source's beside it."""
    found = {name: list(_candidates(name)) for name in names}
    slots = {_slot(each) for own in found.values() for each in own if each.is_in(source)}
    chosen: dict[Path, LocalePath] = {}
    for name, candidates in found.items():
        for each in candidates:
            has_default = each.after[0] == "." and Path(each.before[:-1] + each.after) in found
            if each.is_certain or has_default or _slot(each) in slots:
                chosen.setdefault(name, each)
    return chosen


def _slot(path: LocalePath) -> tuple[str, str]:
    return path.before, path.after.partition("/")[0]


def _candidates(name: Path) -> Iterator[LocalePath]:
    path, kind = name.as_posix(), format_of(name) or "txt"
    own = re.search(_PLACES.get(kind, "(?!)"), path)
    if own and (tag := own.groupdict().get("tag")):
        code = find_code(re.sub(r"^b\+|[+_-].*", "", tag))
        if code or tag == "Base":
            yield LocalePath(path[: own.start("tag")], code, path[own.end("tag") :])
    for pattern in _ANYWHERE if kind != "android" else ():
        for match in re.finditer(pattern, path):
            if code := find_code(match["tag"]):
                is_certain = FORMATS[kind].is_catalogue and bool(_PLAIN_TAG.fullmatch(match["tag"]))
                before, after = path[: match.start("tag")], path[match.end("tag") :]
                yield LocalePath(before, code, after, is_certain)
    if own and kind != "strings":
        joint = "-" if kind == "android" else "_"
        at = own.start("tag") - 1 if own.groupdict().get("tag") else own.end()
        yield LocalePath(path[:at] + joint, None, path[at:])


def is_plainly_messages(kind: str, name: Path, file: TextFile, *, is_tagged: bool) -> bool:
    """Of formats that settings are written in too."""
    if kind not in ("android", "yaml", "properties"):
        return True
    try:
        text = file.whole()
    except T5SpecError:
        return False
    if kind == "android":
        has_strings = re.search(r"<resources\b", text) and re.search(r"<(?:string|plurals)\b", text)
        return bool(has_strings) and not name.name.startswith("donottranslate")
    if is_tagged:
        return True
    if kind == "properties":
        return any(_BUNDLES.fullmatch(each) for each in (name.stem, name.parent.name))
    keys = re.findall(r"(?m)^[\"']?(\w[^:\"'\r\n]*)", text)
    return len(keys) == 1 and bool(_PLAIN_TAG.fullmatch(keys[0]) and find_code(keys[0]))
