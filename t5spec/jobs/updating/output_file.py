"""One file of an output: whether it is current, and what has to be remembered of it."""

import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from t5spec.checkpoint.fingerprint import state_of
from t5spec.errors import T5SpecError, first_line
from t5spec.formats.base import Contents, Reading
from t5spec.formats.opening import Input
from t5spec.formats.registry import FORMATS
from t5spec.formats.revisable import Keyed, Outlined, UnmatchedError
from t5spec.formats.textfile import TextFile
from t5spec.jobs.updating import catalogues, documents
from t5spec.jobs.updating.record import Round, Stamps
from t5spec.jobs.updating.revision import Change, Revision, Tally

_MOST_STAMPED_BYTES = 10_000_000  # beyond these, reading an output back takes too much memory
_BLANK_BYTES = 8


class OutputFile:
    def __init__(self, origin: Path | None, path: Path, last: Round | None) -> None:
        self.path, self._origin, self._last, self.next = path, origin, last, last
        self._state = self._state_now()
        self.tally, self.changes = Tally(), list[Change]()
        self.is_taken_on_trust = False
        self.keeps_all = False  # its update carries over all that a person wrote in it

    @cached_property
    def _source(self) -> str:
        return _digest(self._origin)

    @cached_property
    def _output(self) -> str:
        return _digest(self.path)

    @property
    def is_there(self) -> bool:
        if self.path.is_file() and self.path.stat().st_size <= _BLANK_BYTES:
            is_blank = not self.path.read_bytes().strip(b"\xef\xbb\xbf \t\r\n")
            return not is_blank or self._output == self._source
        return os.path.lexists(self.path)

    @property
    def is_ours(self) -> bool:
        return bool(self._last and self._last.is_ours and self._last.output == self._output)

    @property
    def has_same_source(self) -> bool:
        return bool(self._last and self._last.source == self._source)

    @property
    def was_touched(self) -> bool:
        """Since the job began."""
        return self._state_now() != self._state

    def would_lose_words(self, staged: Path) -> bool:
        """If `staged` replaced it now."""
        if self.keeps_all or not (self.path.is_file() and self.is_there):
            return False
        ours = self._last and self._last.is_ours and self._last.output
        return _digest(self.path) not in (ours, _digest(staged))

    def is_plainly_current(self) -> bool:
        """Without parsing. A person may cut a document, but a catalogue needs all its messages."""
        last = self._last
        if not (last and last.count is not None and self.has_same_source and self.is_there):
            return False
        if is_current := isinstance(last.passages, list) or last.output == self._output:
            self.next, self.tally = last, Tally(n_kept=last.count)
        return is_current

    def revised(self, input: Input) -> Input | None:
        """What to translate in the place of `input`, if anything."""
        new, last = input.contents, self._last
        is_paired = isinstance(new, Outlined) and (not last or last.passages)
        if not (self.is_there or (isinstance(new, Keyed) and new.is_bilingual)):
            return self._anew(input)
        if not (is_paired or isinstance(new, Keyed)):
            return self._whole(input)
        file = self._file(self.path, input.reading) if self.is_there else input.file
        old, stamps = _read_back(input, file), last.passages if last else {}
        revision: Revision
        if isinstance(new, Keyed) and isinstance(old, Keyed):
            revision = catalogues.CatalogueRevision(new, old, stamps)
            file = file if new.is_bilingual else input.file  # whose lines its places name
        elif isinstance(new, Outlined) and isinstance(old, Outlined):
            revision = documents.DocumentRevision(new, old, stamps)
            # There a source may have changed in more than its words.
            revision.is_current &= new.keeps_layout or not last or self.has_same_source
        else:
            raise UnmatchedError("it holds no messages")
        self.keeps_all = revision.keeps_all and not file.is_legacy
        self.is_taken_on_trust = not revision.has_record
        if not revision.is_current:
            self.tally = revision.tally + Tally(n_stale_files=1)
            return Input(
                file if isinstance(new, Keyed) else input.file, input.kind, revision, input.reading
            )
        if not self.is_there:
            return self._anew(input)
        self.tally = revision.tally
        if not (self.has_same_source and revision.has_record):
            stamps, self.changes = revision.outcome(None)
            self.next = Round(self._source, self._output, self.is_ours, self.tally.n_kept, stamps)
        return None

    def needs_copying(self) -> bool:
        """For one that is only copied. A person's version of it stays."""
        if not self.is_there or (self._last and not self.has_same_source and self.is_ours):
            self.tally = Tally(n_stale_files=1)
            return True
        if not self.has_same_source:
            is_copy = self._output == self._source
            if self._last and not is_copy:
                self.tally = Tally(n_stale_files=1)
                self.changes = [Change("", "its source has changed, but it was edited and is left")]
            self.next = Round(self._source, self._output, is_copy)
        return False

    def note_staged(self, staged: Path, input: Input | None) -> None:
        """With no `input`, it is a copy."""
        stamps: Stamps = {}
        contents, is_ours, size = input and input.contents, True, None
        if input and isinstance(contents, Revision):
            stamps, self.changes = contents.outcome(lambda: self._read(staged, input))
            is_ours = self.is_ours or not self.is_there
            size = contents.tally.n_kept + contents.tally.n_added + contents.tally.n_changed
        elif (
            input
            and isinstance(contents, Keyed | Outlined)
            and staged.stat().st_size <= _MOST_STAMPED_BYTES
        ):
            with suppress(T5SpecError):  # then it can be updated only as a whole
                written = self._read(staged, input)
                stamps = _first_stamps(contents, written)
                size = None if _has_stale(written) else _size(input.contents)
        self.next = Round(self._source, _digest(staged), is_ours, size, stamps)

    def _anew(self, input: Input) -> Input:
        self.tally = Tally(n_added=_size(input.contents), n_stale_files=1)
        return input

    def _whole(self, input: Input) -> Input | None:
        """For one whose texts can't be paired, such as a table."""
        size, self.is_taken_on_trust = _size(input.contents), not self._last
        if not self._last or self.has_same_source:
            self.next = self._last or Round(self._source, self._output, False, size)
            self.tally = Tally(n_kept=size)
            return None
        if not self.is_ours:
            raise UnmatchedError("it can be updated only as a whole, and may have been edited")
        self.tally = Tally(n_changed=size, n_stale_files=1)
        return input

    def _read(self, path: Path, input: Input) -> Contents:
        return _read_back(input, self._file(path, input.reading))

    def _file(self, path: Path, reading: Reading) -> TextFile:
        # What is said of a source isn't worth saying of its translation again.
        encoding = reading.options.output_encoding
        return TextFile(str(self.path), path, encoding, lambda _: None, "save it as UTF-8")

    def _state_now(self) -> list[int] | None:
        return state_of(self.path) if self.path.is_file() else None


def _read_back(input: Input, file: TextFile) -> Contents:
    reading, task = input.reading, input.reading.task
    if task and task.target and not FORMATS[input.kind].is_bilingual:
        reading = replace(reading, task=replace(task, source=task.target))
    return FORMATS[input.kind].open(file, reading)


def _first_stamps(source: object, written: Contents) -> Stamps:
    if isinstance(source, Keyed) and isinstance(written, Keyed):
        return catalogues.first_stamps(source, written)
    assert isinstance(source, Outlined) and isinstance(written, Outlined)
    return documents.first_stamps(source, written)


def _has_stale(contents: Contents) -> bool:
    return isinstance(contents, Keyed) and any(each.is_stale for each in contents.messages())


def _size(contents: Contents) -> int:
    if isinstance(contents, Keyed):
        return len(contents.messages())
    with suppress(T5SpecError):
        if isinstance(contents, Outlined):
            return sum(bool(block.records) for block in contents.blocks())
    return sum(record.text is not None for record in contents.records())


def _digest(path: Path | None) -> str:
    try:
        if not (path and path.is_file()):
            return f"link to {path.readlink()}" if path and path.is_symlink() else ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:20]
    except OSError as error:
        raise T5SpecError(f"can't read {path}: {first_line(error)}") from error
