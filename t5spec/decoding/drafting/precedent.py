"""Drafts from the output of a prompt that differed only a little."""

from collections.abc import Sequence
from difflib import SequenceMatcher

from t5spec.decoding.request import Request
from t5spec.decoding.search.base import Draft

ROWS, LEAST = 11, 2


def recalled(request: Request, batch_size: int) -> Draft:
    """Empty where the output has left its precedent, or where a draft could shape the text."""
    options = request.options
    if options.draft_shapes_text or options.num_beams > 1 or options.num_draft == 0:
        return Draft()
    rest, followed = continuation(request.precedent, request.tokens)
    length = min(ROWS // batch_size, request.longest_output - len(request.tokens) - 1)
    tokens = list(rest[:length]) if followed >= LEAST or not request.tokens else []
    return Draft(tokens, is_recalled=bool(tokens))


def continuation(old: Sequence[int], output: Sequence[int]) -> tuple[Sequence[int], int]:
    """What came next in the `old` one, and for how many tokens `output` has been following it."""
    if not output:
        return old, 0
    blocks = SequenceMatcher(None, output, old, autojunk=False).get_matching_blocks()[:-1]
    if not blocks or blocks[-1].a + blocks[-1].size < len(output):
        return (), 0
    _, start, size = blocks[-1]
    return old[start + size :], size
