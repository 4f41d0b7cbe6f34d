"""The plural categories of each language, from CLDR."""

from functools import cache

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# The first of these that has a category stands for it, since it reads well to a model.
EXAMPLES = (1, 7, *range(2, 200), 0)
_USUAL = {"zero": 0, "one": 1, "two": 2, "few": 3}


def categories_of(language: str | None, *, is_ordinal: bool = False) -> dict[str, int]:
    """In CLDR's order, each with a number that has it. Empty for a language that CLDR lacks."""
    return {each: (own or [7])[0] for each, own in _numbers(language, is_ordinal).items()}


def example_of(category: str, language: str | None) -> int:
    return categories_of(language).get(category, _USUAL.get(category, 7))


def is_only_one(language: str | None) -> bool:
    """Whether no other whole number than 1 has the category `one`."""
    return set(_numbers(language, False).get("one", ())) <= {1}


@cache
def _numbers(language: str | None, is_ordinal: bool) -> dict[str, list[int]]:
    from babel import Locale, UnknownLocaleError

    tag = (language or "").replace("-", "_")
    try:
        locale = Locale.parse(tag)
    except (UnknownLocaleError, ValueError):
        return _numbers(tag.rpartition("_")[0], is_ordinal) if "_" in tag else {}
    rule = locale.ordinal_form if is_ordinal else locale.plural_form
    own = (each for each in CATEGORIES if each in {*rule.tags, "other"})
    return {each: [number for number in EXAMPLES if rule(number) == each] for each in own}
