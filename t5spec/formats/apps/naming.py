"""How each platform shows a file's language in its path, and which files are plainly messages."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from t5spec.errors import T5SpecError
from t5spec.formats.registry import FORMATS, format_of
from t5spec.formats.textfile import TextFile
from t5spec.text.languages.tags import find_code

_TAG = r"(?P<tag>[a-z]{2,3}(?:[_-][A-Za-z]{4})?(?:[_-](?:[A-Za-z]{2}|\d{3}))?)"
_USUAL_CASE = re.compile(r"[a-z]+(?:[_-][A-Z][a-z]{3})?(?:[_-][A-Z\d]+)?")
_WORD = re.compile(r"\w{3}|am|an|as|be|cs|hr|id|in|is|it|ml|my|no|or|os|sh|so|to|ts")
_PLAIN_TAG = re.compile(r"[a-z]{2}(?:[_-][A-Z\d]\w+)*")
_ANDROID_TAG = r"(?P<tag>(?!car\b)[a-z]{2,3}(?:-r[A-Z]{2})?|b\+[\w+]+)"
_ANYWHERE = [rf"(?<![^/]){_TAG}(?=/)", rf"(?<![^/._-])(?={_TAG}\.\w+$)"]
# A platform's own place for it. Where that has no tag, the file is in the default language.
_PLACES = {
    "android": rf"(?<![^/])values(?:-m[cn]c\d+)*(?:-{_ANDROID_TAG})?(?=(?:-[^/]*)?/[^/]+$)",
    "strings": r"(?<![^/])(?P<tag>[^/]+)(?=\.lproj/)",
    "properties": r"(?=\.properties$)",
}
_UNDERSCORED = (".arb", ".properties", ".po")
_BUNDLES = re.compile(r"(?i).*(?:messages?|strings|labels|texts?|bundle|i18n|l10n|lang|locales?)")


class LocalePath(NamedTuple):
    """A path, as what stands before and after its language. The default language has no tag."""

    before: str
    tag: str
    after: str
    is_certain: bool = True

    @property
    def code(self) -> str | None:
        return find_code(re.sub(r"^b\+|[+_-].*", "", self.tag))

    @property
    def untagged(self) -> Path:
        is_folder = self.after[0] == "/"
        return Path(self.before + self.after[1:] if is_folder else self.before[:-1] + self.after)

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
    if after.endswith(_UNDERSCORED) or before.endswith("_locales/"):
        return language.replace("-", "_")
    is_hyphened = after.endswith((".strings", ".ftl", ".yml", ".yaml")) or ".lproj" in after
    return language.replace("_", "-") if is_hyphened else language


def locale_paths(names: Collection[Path], source: str) -> dict[Path, LocalePath]:
    """Of the files whose paths name a language.

    A doubtful tag needs another language's beside it, or its file's untagged original. One that is
    also a word, as in `how-to.md` or `it/`, needs the former.
    """
    found = {name: list(_candidates(name)) for name in names}
    tags = defaultdict(set)
    for each in (each for own in found.values() for each in own):
        if each.is_in(source) or not _WORD.fullmatch(each.tag):
            tags[_slot(each)].add(each.code or source)

    def evidence(path: LocalePath) -> int:
        beside = tags[_slot(path)]
        if source in beside:
            return 3 if path.after[0] == "/" else 2
        is_word = _WORD.fullmatch(path.tag) and not path.before.endswith(".")
        has_original = path.untagged in found and (beside or not is_word)
        return path.is_certain + bool(has_original)

    best = {name: max(own, key=evidence) for name, own in found.items() if own}
    return {name: path for name, path in best.items() if evidence(path)}


def _slot(path: LocalePath) -> tuple[str, str]:
    return path.before, path.after.partition("/")[0]


def _candidates(name: Path) -> Iterator[LocalePath]:
    path, kind = name.as_posix(), format_of(name) or "txt"
    own = re.search(_PLACES.get(kind, "(?!)"), path)
    if own and (tag := own.groupdict().get("tag")):
        found = LocalePath(path[: own.start("tag")], tag, path[own.end("tag") :])
        if found.code or tag == "Base":
            yield found
            return
    for pattern in _ANYWHERE if kind != "android" else ():
        for match in re.finditer(pattern, path):
            if _is_locale(tag := match["tag"]):
                before, after = path[: match.start("tag")], path[match.end("tag") :]
                is_joined = before.endswith(("-", "_")) and not after.endswith(_UNDERSCORED)
                is_word = _WORD.fullmatch(tag) and (is_joined or len(tag) == 3)
                yield LocalePath(before, tag, after, FORMATS[kind].is_catalogue and not is_word)
    if own and kind != "strings":
        joint = "-" if kind == "android" else "_"
        at = own.start("tag") - 1 if own.groupdict().get("tag") else own.end()
        yield LocalePath(path[:at] + joint, "", path[at:])


def _is_locale(tag: str) -> bool:
    """In lower case, only one that is in use: `es-mx`, but not `to-do`."""
    if not find_code(tag) or _USUAL_CASE.fullmatch(tag):
        return bool(find_code(tag))
    from babel import Locale, UnknownLocaleError

    try:
        return bool(Locale.parse(tag.replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        return False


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
