"""Notices a denial that went missing or appeared, in a word of its own or in a prefix."""

import regex

from t5spec.text.checks.language import OWN_WORDS, words_of
from t5spec.text.languages.letters import word_frequencies
from t5spec.text.prepare.spans import Segment

# One that stands alone, in any of T5's languages.
DENIAL = regex.compile(
    r"(?i)\b(?:not|never|no|nicht|kein\w*|nie(?:mals)?|ne|pas|non|jamais|nu|niciodată)\b"
)
_CLEAR = {
    "en": r"\b(?:not|never|cannot)\b(?! only| just)(?<!(?:than|or) not)|n['’]t\b",
    "de": r"\b(?:nicht|nie|niemals|kein(?:e[nmrs]?)?)\b(?! nur| zuletzt| selten)(?<!oder nicht)",
    "fr": r"\bn(?:e |['’])(?:[\w'’-]+ ){1,3}(?:pas|jamais)\b(?! seulement| que\b)",
    "ro": r"\b(?:nu|niciodată)\b(?! numai| doar| mai\b)(?<!sau nu)",
}
# Generous, since a denial can also become a prefix or a word such as "hardly".
_TRACES = {
    "en": r"\b(?:no|not|never|none|no(?:thing|body|where|r)|neither|cannot|without|hardly|barely"
    r"|only|yet|still|until|before|few|little|too|out|off|free|far|rather|instead|anything|ever"
    r"|longer|just|but|except|despite|ban|banned|wrong|doubt\w*)\b|n['’]?t\b|less\b"
    r"|\b(?:non|un(?!der|it)|in[acdefosv]|imp|irr|ill|dis|mis|fail|lack|avoid|refus|reject|den[iy]"
    r"|prevent|prohibit|forbid|stop|exclu|ignor|absen|oppos|declin|struggl|lose|lost|skip|keep)",
    "de": r"\b(?:nich|kein|nie|nein|ohne|weder|kaum|erst\b|noch\b|nur\b|oder\?)"
    r"|\bun(?!d\b|s\b|ser|ter)|los\b|verb[oi]|verweig|fehl|vermeid",
    "fr": r"\b(?:ne|pas|non|ni|sans|jamais|aucune?|rien|guère)\b|\bn['’]"
    r"|\b(?:imp|in[acdeuv]|évit|refus)",
    "ro": r"\b(?:nu|n|fără)\b|\b(?:nici|ne\w{4}|nim|imp|in[acdeuv]|evit|refuz)",
}
_PREFIXED = regex.compile(r"(?<![\w-])(?i:(un|dis|de|non)-?)(\p{Ll}{2,}+)(?![\w-])")
_SHORT_SENTENCE = 12  # words; in a longer one, a trace of any denial will do
_STEM = 5  # letters
_COMMON = 5e-5  # as a share of all words. T5 knows these, and most deny nothing: "until", "design"


def changed_denial(source: str, output: str, origin: str | None, target: str | None) -> str | None:
    """Whether the output "lost" or "added" one."""
    if origin not in _CLEAR or target not in _CLEAR or origin == target:
        return None
    if _has(_CLEAR[origin], source) and not _has(_TRACES[target], output):
        return "lost"
    return "added" if _has(_CLEAR[target], output) and not _has(_TRACES[origin], source) else None


def unprefixed(word: str) -> str | None:
    """The English word that this one denies, if it seems to deny any."""
    usual, match = word_frequencies("en"), _PREFIXED.fullmatch(word)
    if not match or (len(match[2]) == 2 and match[1].lower() != "un"):
        return None
    own = usual.get(word.lower(), 0)
    return match[2] if own < min(_COMMON, usual.get(match[2], 0)) else None


def affirmed(segment: Segment, output: str, target: str | None) -> tuple[Segment, str] | None:
    """An English sentence without a word's denying prefix, and that word.

    None if it has no such word, or the comparison isn't worth its time.
    """
    text = segment.blanked()
    if len(text.split()) > _SHORT_SENTENCE and _has(_TRACES.get(target or "", ""), output):
        return None
    for match in _PREFIXED.finditer(text):
        if rest := unprefixed(match[0]):
            own = rest.title() if match[0].istitle() else rest
            return segment.replaced(*match.span(), own), match[0]
    return None


def says_no_more(denied: str, affirmation: str, language: str | None) -> bool:
    """Whether the first has no word that the second lacks, but for endings and small words."""
    theirs = f" {' '.join(words_of(affirmation))} "  # in which a word may be a part of a compound
    small = set(OWN_WORDS.get(language or "", "").split()) - {"auf"}
    new = (w for w in words_of(denied) if (w[:_STEM] if len(w) >= _STEM else f" {w}") not in theirs)
    return all((word in small or len(word) == 1) and not DENIAL.match(word) for word in new)


def _has(pattern: str, text: str) -> bool:
    return bool(regex.search(pattern, text, regex.IGNORECASE))
