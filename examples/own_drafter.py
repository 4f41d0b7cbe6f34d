"""A drafter and an acceptance rule of one's own, for a text that has been revised."""

import sys
from collections.abc import Sequence

from t5spec import Guess, SpeculativeDecoder, load_model


class OldTranslation:
    """Guesses that the revised text keeps the translation that it had."""

    def __init__(self, tokens: Sequence[int]) -> None:
        self.tokens = tokens

    def draft(self, source: Sequence[int], output: Sequence[int], limit: int) -> Sequence[int]:
        return self.tokens[len(output) : len(output) + limit]


def is_likely(guess: Guess) -> bool:
    """Keeps the old wording wherever the target gives it one chance in ten."""
    return guess.p >= 0.1


model = load_model(sys.argv[1] if sys.argv[1:] else "t5-large")
drafter = OldTranslation(model.tokenizer.encode("Das Haus ist sehr klein."))
decoder = SpeculativeDecoder(model, drafter, num_draft=8, accept_rule=is_likely)
result = decoder.speculative_decode("translate English to German: The house is very old.")
print(result.text, f"({result.stats.n_accepted} tokens kept)")
