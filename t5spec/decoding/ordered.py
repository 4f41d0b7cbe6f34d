"""The loop that drives a batch for a caller who wants the results in order."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

# How many batches' worth of results may wait for a slow one before them.
LOOKAHEAD = 8

Item = TypeVar("Item")


def in_order(
    started: Iterator[Item],
    step: Callable[[], object],
    is_done: Callable[[Item], object],
    wants_more: Callable[[], object],
    batch_size: int,
) -> Iterator[Item]:
    """Taking an item from `started` puts it to work. Each is yielded once it `is_done`.

    If taking one raises, the items before it still come first.
    """
    pending: deque[Item] = deque()
    failure: Exception | None = None
    while pending or not failure:
        try:
            while not failure and len(pending) < LOOKAHEAD * batch_size:
                if pending and not wants_more():
                    break
                pending.append(next(started))
        except Exception as error:  # StopIteration too
            failure = error
        if pending and not is_done(pending[0]):
            step()
        while pending and is_done(pending[0]):
            yield pending.popleft()
    if not isinstance(failure, StopIteration):
        raise failure
