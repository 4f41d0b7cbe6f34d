"""The plural categories of each language, from CLDR."""

from functools import cache

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
# The first of these that has a category stands for it, since it reads well to a model.
EXAMPLES = (1, 7, *range(2, 200), 0)
_USUAL = {"zero": 0, "one": 1, "two": 2, "few": 3}


@cache
def categories_of(language: str | None, *, is_ordinal: bool = False) -> dict[str, int]:
    """In CLDR's order, each with a number that has it. Empty for a language that CLDR lacks."""
    from babel import Locale, UnknownLocaleError

    try:
        locale = Locale.parse((language or "").replace("-", "_"))
    except (UnknownLocaleError, ValueError):
        return {}
    rule = locale.ordinal_form if is_ordinal else locale.plural_form
    found = {rule(number): number for number in reversed(EXAMPLES)}
    return {each: found.get(each, 7) for each in CATEGORIES if each in {*rule.tags, "other"}}


def example_of(category: str, language: str | None) -> int:
    return categories_of(language).get(category, _USUAL.get(category, 7))
