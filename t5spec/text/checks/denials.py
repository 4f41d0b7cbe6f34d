"""Words of denial."""

import regex

# One that stands alone, in any of T5's languages.
DENIAL = regex.compile(
    r"(?i)\b(?:not|never|no|nicht|kein\w*|nie(?:mals)?|ne|pas|non|jamais|nu|niciodată)\b"
)
_IN_ENGLISH = regex.compile(
    r"(?i)\b(?:not|never|cannot)\b(?! only| just)(?<!(?:than|or) not)|n['’]t\b"
)
# Generous, since a denial can also become a prefix or a word such as "hardly".
_TRACES = {
    "de": r"\b(?:nich|kein|nie|nein|ohne|weder|kaum|erst\b|noch\b|nur\b|oder\?)"
    r"|\bun(?!d\b|s\b|ser|ter)|los\b|verb[oi]|verweig|fehl|vermeid",
    "fr": r"\b(?:ne|pas|non|ni|sans|jamais|aucune?|rien|guère)\b|\bn['’]"
    r"|\b(?:imp|in[acdeuv]|évit|refus)",
    "ro": r"\b(?:nu|n|fără)\b|\b(?:nici|ne\w{4}|nim|imp|in[acdeuv]|evit|refuz)",
}


def loses_denial(source: str, output: str, origin: str | None, target: str | None) -> bool:
    trace = _TRACES.get(target or "") if origin == "en" and _IN_ENGLISH.search(source) else None
    return bool(trace and not regex.search(trace, output, regex.IGNORECASE))
