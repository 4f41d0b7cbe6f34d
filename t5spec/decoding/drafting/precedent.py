"""Drafts from a request's precedent: the output for a prompt that differed only a little."""

from difflib import SequenceMatcher

from t5spec.decoding.request import Request
from t5spec.decoding.search.base import Draft

_FEWEST_FOLLOWED = 2  # after one token in common, the draft model is right more often


def recalled(request: Request, length: int) -> Draft:
    """Empty where the output has left its precedent, or where a draft could shape the text."""
    options, old, output = request.options, request.precedent, request.tokens
    if options.draft_shapes_text or options.num_beams > 1 or options.num_draft == 0:
        return Draft()
    start = 0
    if output:
        blocks = SequenceMatcher(None, output, old, autojunk=False).get_matching_blocks()
        ours, theirs, size = blocks[max(len(blocks) - 2, 0)]  # the last is a sentinel
        is_following = ours + size == len(output) and size >= min(_FEWEST_FOLLOWED, len(output))
        start = theirs + size if is_following else len(old)
    tokens = list(old[start:][: min(length, request.longest_output - len(output) - 1)])
    return Draft(tokens, is_recalled=bool(tokens))
