"""Languages as people spell them: `de`, `German`, `de-DE`, `deu`, `de_DE.UTF-8` or `Deutsch`."""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from t5spec.errors import T5SpecError

# T5's own languages, which need no library to be loaded.
_NAMES = {"en": "English", "de": "German", "fr": "French", "ro": "Romanian"}
_CODES = {name.lower(): code for code, name in _NAMES.items()} | {code: code for code in _NAMES}
_CODES |= {"deutsch": "de", "français": "fr", "română": "ro"}
_SAME_LANGUAGE = 1  # langcodes' distance of Bokmål from Norwegian
_LONGEST = 60  # characters


def language_code(language: str, *, with_script: bool = False) -> str:
    """Without its region, and unless that is asked for, without its script."""
    if not (code := find_code(language)):
        raise T5SpecError(
            f"{language!r:.40} is no language; give a code such as de, or a name such as German"
        )
    if not with_script or language.strip().lower() in _CODES:
        return code
    script = _parsed(language).maximize().script
    return code if script == _tag(code).maximize().script else f"{code}_{script}"


def find_code(language: object) -> str | None:
    if not isinstance(language, str) or len(language) > _LONGEST:
        return None
    if code := _CODES.get(language.strip().lower()):
        return code
    return str(tag.language) if (tag := _parsed(language)) else None


def language_tag(language: str) -> str:
    """With any script and region, as BCP 47 spells it. What is no language stays as it is."""
    is_plain = language in _NAMES or not find_code(language)
    return language if is_plain else str(_parsed(language))


@lru_cache(256)
def locale_of(language: str) -> str | None:
    """One that names a region or a script, in its usual case and with its own separator."""
    tag = language_tag(language)
    return None if "-" not in tag else tag.replace("-", "_") if "_" in language else tag


@lru_cache(256)
def serves_region(name: str, language: str) -> bool:
    """A name with no region serves all, and a language with none has its usual one."""
    region = locale_of(name) and _parsed(name).territory
    return not (region and find_code(language)) or region == _parsed(language).maximize().territory


def is_plain_language(tag: str) -> bool:
    """MADLAD-400 also has tags for other tasks, such as `en_xx_simple` for simplified English."""
    return "_xx_" not in tag


def closest_tag(language: object, tags: Sequence[str]) -> str | None:
    """The one of `tags` that is the same language in the same script, and nearest in region."""
    if not isinstance(language, str) or len(language) > _LONGEST:
        return None
    spelled = language.strip().replace("-", "_").lower()
    code = _CODES.get(spelled, spelled)
    if same := [tag for tag in tags if tag.replace("-", "_").lower() == code]:
        return same[0]
    if not (wanted := _parsed(language)):
        return None
    fitting = (
        (wanted.distance(tag), len(name), name)
        for name in filter(is_plain_language, tags)
        if (tag := _tag(name))
        and _tag(wanted.language).distance(_tag(tag.language)) <= _SAME_LANGUAGE
        and tag.maximize().script == wanted.maximize().script
    )
    return min(fitting, default=[None])[-1]


def language_name(code: str) -> str:
    base, _, rest = code.partition("_")
    if name := _NAMES.get(code) or _all_names().get(code):
        return name
    return f"{_all_names()[base]} ({rest})" if base in _all_names() else code


@lru_cache(256)
def _parsed(language: str) -> Any:
    spelled, names = language.strip().lower(), _all_names()
    codes = {name.lower(): code for code, name in names.items()} | _CODES
    tag = _tag(codes.get(spelled) or spelled.partition(".")[0])
    return tag if tag and tag.language in names and tag.is_valid() and not tag.extlangs else None


def _tag(text: str) -> Any:
    import langcodes

    try:
        return langcodes.get(text)
    except (ValueError, IndexError):
        return None


@cache
def _all_names() -> dict[str, str]:
    from babel import Locale

    return dict(Locale("en").languages)
