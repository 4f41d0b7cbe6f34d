"""The protocol that any drafter can follow, and prompt lookup."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable


@runtime_checkable
class Drafter(Protocol):
    """Pass one as `draft_model`. At `delta=0` it can change the speed, but never the output."""

    def draft(self, source: Sequence[int], output: Sequence[int], limit: int) -> Sequence[int]:
        """Guess up to `limit` tokens that follow `output`, or none.

        `source` is the prompt's tokens and its EOS. Calls for the rows of a batch are mixed.
        """


class PromptLookup:
    """Drafts what followed the output's last tokens in the source, or earlier in the output."""

    _LONGEST_MATCH = 8

    def draft(self, source: Sequence[int], output: Sequence[int], limit: int) -> Sequence[int]:
        if not output:
            return []
        best_length = 0
        best: Sequence[int] = []
        for text in (source, output):
            for end in (i + 1 for i, token in enumerate(text[:-1]) if token == output[-1]):
                length, most = 1, min(self._LONGEST_MATCH, end, len(output))
                while length < most and text[end - length - 1] == output[-length - 1]:
                    length += 1
                if length > best_length:
                    best_length, best = length, text[end : end + limit]
        return best
