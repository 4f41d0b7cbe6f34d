"""Reads a language's word lists and patterns from the TOML file that has its code as a name."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import regex


@cache
def language_data(language: str | None) -> dict[str, Any]:
    """The file's tables. A language without a file has none."""
    path = Path(__file__).with_name(f"{language}.toml")
    return tomllib.loads(path.read_text("utf-8")) if path.is_file() else {}


def table(language: str | None, name: str) -> Mapping[str, Any]:
    found: Mapping[str, Any] = language_data(language).get(name, {})
    return found


@cache
def word_list(language: str | None, name: str) -> frozenset[str]:
    return frozenset(table(language, "words").get(name, "").split())


@cache
def pattern(language: str | None, name: str) -> regex.Pattern[str]:
    """The named pattern, or one that never matches if the language lacks it."""
    return compiled(language, table(language, "patterns").get(name, "(?!)"))


@cache
def compiled(language: str | None, source: str) -> regex.Pattern[str]:
    r"""Compiles a verbose pattern, in which `\L<name>` is any word of that list."""
    lists: Any = {name: word_list(language, name) for name in regex.findall(r"\\L<(\w+)>", source)}
    return regex.compile(source, regex.VERBOSE, **lists)
