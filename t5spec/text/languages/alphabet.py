"""What a model can read and write in a pair of languages."""

from functools import lru_cache

import regex

from t5spec.checkpoint.tokenizer import Tokenizer
from t5spec.text.languages.letters import Letters, native_letters

OTHER_LETTER = regex.compile(r"[^\P{L}\p{Latin}]")


class Alphabet:
    def __init__(self, tokenizer: Tokenizer, source: str | None, target: str | None) -> None:
        self.tokenizer = tokenizer
        self.letters = Letters(target, tokenizer.carries)
        self._source, self.target = source, target

    def carries(self, character: str) -> bool:
        """Whether a character of the source can go through the model as it is."""
        if not self.tokenizer.carries(character):
            # The model knows its source language's words, even with a gap for a letter.
            return character in native_letters(self._source)
        # T5 has a few small Cyrillic letters, but can't read Russian.
        return not OTHER_LETTER.match(character) or self.tokenizer.carries(character.upper()[0])


alphabet_for = lru_cache(16)(Alphabet)
