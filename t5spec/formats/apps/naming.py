"""How each platform shows a file's language in its path, and which files are plainly messages."""

import re
from pathlib import Path
from typing import NamedTuple

from t5spec.errors import T5SpecError
from t5spec.formats.textfile import TextFile
from t5spec.text.languages.tags import find_code

_TAG = r"(?P<tag>[a-z]{2}(?:[_-](?:[A-Z]{2}|[A-Z][a-z]{3}))?)"
_IN_NAME, _IN_FOLDER = rf"(?:^|[/._-]){_TAG}\.\w+$", rf"(?:^|/){_TAG}/(?!(?:.*/)?[a-z]{{2}}/)"
# The last pattern's tag may be missing, as that of the default language is.
_PLACES = {
    "xml": [r"(?:^|/)values(?:-(?P<tag>[a-z]{2}(?:-r[A-Z]{2})?|b\+[\w+]+))?(?=/[^/]+$)"],
    "strings": [rf"(?:^|/)(?:{_TAG}|(?P<default>Base))\.lproj/"],
    "arb": [_IN_NAME],
    "properties": [rf"(?:_{_TAG})?(?=\.properties$)"],
    "yaml": [_IN_NAME, _IN_FOLDER],
    "ftl": [_IN_NAME, _IN_FOLDER],
}
_PLACES["yml"] = _PLACES["yaml"]
_BUNDLES = re.compile(r"(?i).*(?:messages?|strings|labels|texts?|bundle|i18n|l10n|lang|locales?)")


class Tagged(NamedTuple):
    """A path, as what stands before and after its language."""

    before: str
    tag: str
    after: str

    @classmethod
    def of(cls, path: Path) -> "Tagged | None":
        for pattern in _PLACES.get(path.suffix[1:].lower(), ()):
            if not (found := re.search(pattern, name := path.as_posix())):
                continue
            if found["tag"] and find_code(re.sub(r"^b\+|[+_-].*", "", found["tag"])):
                return cls(name[: found.start("tag")], found["tag"], name[found.end("tag") :])
            if found.groupdict().get("default"):
                return cls(name[: found.start("default")], "", name[found.end("default") :])
            if path.suffix in (".xml", ".properties"):
                joint = "-" if path.suffix == ".xml" else "_"
                return cls(name[: found.end()] + joint, "", name[found.end() :])
        return None

    def is_in(self, language: str) -> bool:
        own, other = (re.sub(r"^b\+|[+_-].*", "", each) for each in (self.tag, language))
        return own in ("", other)

    def path_in(self, language: str) -> Path:
        code, *rest = re.split("[_-]", language)
        if self.after.endswith(".xml"):
            tag = "+".join(["b", code, *rest]) if rest else code
        else:
            tag = ("_" if self.after in (".arb", ".properties") else "-").join([code, *rest])
        return Path(self.before + tag + self.after)


def is_plainly_messages(kind: str, name: Path, file: TextFile) -> bool:
    """Of formats that settings are written in too."""
    if kind not in ("android", "yaml", "properties"):
        return True
    try:
        text, tagged = file.whole(), Tagged.of(name)
    except T5SpecError:
        return False
    if kind == "android":
        return bool(re.search(r"<resources\b", text) and re.search(r"<(?:string|plurals)\b", text))
    if tagged and tagged.tag:
        return True
    if kind == "properties":
        return any(_BUNDLES.fullmatch(each) for each in (name.stem, name.parent.name))
    keys = re.findall(r"(?m)^[\"']?(\w[^:\"'\r\n]*)", text)
    return len(keys) == 1 and bool(re.fullmatch(_TAG, keys[0]) and find_code(keys[0]))
