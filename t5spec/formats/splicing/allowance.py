"""How many passages a file may have. They, more than its bytes, are what takes memory."""

from t5spec.errors import T5SpecError
from t5spec.formats.splicing.packing import PackedPassage
from t5spec.formats.splicing.passage import Passage

MAX_PASSAGES, MAX_MESSAGES = 250_000, 100_000  # a catalogue's messages aren't packed
_TAGS_EACH = 4  # on average


class Allowance:
    """The parts of one file share it."""

    def __init__(self, name: str, *, is_prose: bool) -> None:
        self._name, self.kind = name, PackedPassage if is_prose else Passage
        self._most = MAX_PASSAGES if is_prose else MAX_MESSAGES
        self._n_passages = self._n_tags = 0

    def take(self, passage: Passage) -> None:
        self._n_passages += 1
        self._n_tags += len(passage.segment.spans)
        if self._n_passages > self._most or self._n_tags > _TAGS_EACH * self._most:
            raise T5SpecError(
                f"{self._name} has more than {self._most:,} passages or "
                f"{_TAGS_EACH * self._most:,} tags within them; split it"
            )
