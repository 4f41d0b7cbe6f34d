"""SRT and WebVTT. All but the spoken lines is copied: numbers, timing, positions, notes, styles."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import BinaryIO

from t5spec.errors import OptionError
from t5spec.files.base import FileOptions, Record, Translated
from t5spec.files.lines import TextFile, without_end

_TIMING = re.compile(r"\s*-?\d+:[\d:.,]+\s*--?>\s*\d+:")
_VTT_BLOCK = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)\b")
# A line break within one speaker's words, which the translation needn't keep in its place.
_WRAP = re.compile(r"[ \t]*\n(?!\s*(?:<[^<>]*>)*(?:[-–—♪\[]|<v |[A-Z][A-Z ]+:))[ \t]*")
_SPACE_OUTSIDE_TAGS = re.compile(r" (?![^<>]{0,200}>|[^{}]{0,200}\})")


class Subtitles:
    def __init__(self, file: TextFile, options: FileOptions) -> None:
        self._file = file
        self._is_vtt = options.format == "vtt"

    def records(self) -> Iterator[Record]:
        has_cues = has_text = False
        numbered = enumerate(map(without_end, self._file.lines()), 1)
        for is_blank, group in groupby(numbered, lambda each: not each[1].strip()):
            block = list(group)
            timings = {i for i, (_, line) in enumerate(block) if _TIMING.match(line)}
            has_cues, has_text = has_cues or bool(timings), has_text or not is_blank
            is_note = not timings and self._is_vtt and _VTT_BLOCK.match(block[0][1])
            # A cue's name or number comes before its timing, even if no blank line does.
            copied = timings | {i - 1 for i in timings if block[i - 1][1].strip().isdigit()}
            copied |= set(range(min(timings, default=0)))
            if is_blank or is_note or not has_cues:
                copied = set(range(len(block)))
            for is_copied, run in groupby(enumerate(block), lambda each, c=copied: each[0] in c):  # type: ignore[misc]
                numbers, lines = zip(*(each for _, each in run), strict=True)
                text = "\n".join(lines)
                yield Record(
                    f"line {numbers[0]}", None if is_copied else _WRAP.sub(" ", text), text
                )
        if has_text and not has_cues and not self._is_vtt:
            raise OptionError(f"{self._file.name} has no subtitles; name its real `format`")

    def write(self, out: BinaryIO, translated: Translated) -> None:
        for record, translation in translated:
            text = record.rest
            if translation is not None and translation != record.text:
                text = _wrapped(translation, text.count("\n") + 1)
            out.write(f"{text}\n".encode())


def _wrapped(text: str, line_count: int) -> str:
    """Halve the longest line until there are as many as the source had."""
    lines = text.split("\n")
    while len(lines) < line_count:
        longest = max(lines, key=len)
        spaces = [space.start() for space in _SPACE_OUTSIDE_TAGS.finditer(longest.rstrip(), 1)]
        if not spaces:
            break
        _, cut = min((abs(2 * at - len(longest)), at) for at in spaces)
        index = lines.index(longest)
        lines[index : index + 1] = [longest[:cut], longest[cut + 1 :]]
    return "\n".join(lines)
