"""What checking and retrying gain, and what they cost. docs/checks.md gives the method."""

import argparse
import csv
import json
import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import correlation, median
from typing import Any

# As in the command line: NumPy's idle threads would spin on our cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
from bench.rules import rules
from bench.setup import note, rotated, show
from sacrebleu import corpus_bleu, corpus_chrf, sentence_chrf

from t5spec import Translation, Translator
from t5spec.evaluation.timing import WARM_UP

_QUALITY_SET = {"de": "deu", "fr": "fra", "ro": "ron"}
_POOR_CHRF, _FAR_CHRF = 25, 30  # for a sentence with two references, and for a label

Row = tuple[str, str]


def lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


def texts_of(translations: Sequence[Translation]) -> list[str]:
    return [each.text for each in translations]


def scores(translations: Sequence[Translation], references: list[list[str]]) -> str:
    chrf, bleu = (f(texts_of(translations), references).score for f in (corpus_chrf, corpus_bleu))
    return f"{chrf:.2f} / {bleu:.2f}"


def in_turns(
    translator: Translator, texts: list[str], target: str, rounds: int
) -> tuple[list[Translation], list[Translation], str]:
    """With retries and without, and the time that they add. The two take turns on each quarter."""
    seconds = {retry: [0.0] * rounds for retry in (True, False)}
    done: dict[bool, list[Translation]] = {True: [], False: []}
    size = -(-len(texts) // 4)
    for turn in range(rounds):
        for start in range(0, len(texts), size):
            for retry in rotated(list(seconds), turn + start // size):
                started = time.perf_counter()
                part = translator.translate(texts[start : start + size], target, retry=retry)
                seconds[retry][turn] += time.perf_counter() - started
                done[retry] += part if turn == 0 else []
    ratio = median(ours / plain for ours, plain in zip(*seconds.values(), strict=True))
    tokens = [sum(t.stats.n_prompt + t.stats.n_tokens for t in own) for own in done.values()]
    return (
        done[True],
        done[False],
        f"{ratio - 1:+.0%} time, {tokens[0] / tokens[1] - 1:+.0%} tokens",
    )


def cases(args: argparse.Namespace, load: Callable[..., Translator]) -> Iterator[Row]:
    for path in args.cases:
        listed, right = [json.loads(line) for line in lines(path)], 0
        for case in listed:
            translation = load(case.get("model"), None).translate(
                case["source"], case["to"], glossary=case.get("glossary")
            )
            if is_right(case, translation):
                right += 1
            else:
                note(f"{case['source']!r} gave {translation.text!r}")
        yield f"{path.name}: right", f"{right} of {len(listed)}"


def is_right(case: dict[str, Any], translation: Translation) -> bool:
    text = translation.text
    matches = all(re.search(pattern, text) for pattern in case["must_match"])
    matches &= not any(re.search(pattern, text) for pattern in case.get("must_not_match", ()))
    return matches or bool(case.get("warning_will_do") and translation.warnings)


def mixed(args: argparse.Namespace, load: Callable[..., Translator]) -> Iterator[Row]:
    source, *references = map(lines, args.mixed)
    retried, once, cost = in_turns(load(), source, "de", args.rounds)
    yield "mixed set: chrF / BLEU", scores(retried, references)
    yield "  with --no-retry", scores(once, references)
    yield "  against --no-retry", cost
    warned = np.array([bool(each.warnings) for each in retried])
    yield "  lines with a warning", f"{warned.sum()} of {len(source)} ({warned.mean():.1%})"
    pairs = zip(texts_of(retried), zip(*references, strict=True), strict=True)
    chrf = np.array([sentence_chrf(text, own).score for text, own in pairs])
    # An invention shares next to nothing with its references, but so does a free translation.
    silent = np.flatnonzero((chrf < _POOR_CHRF) & ~warned)
    for index in silent:
        note(f"{source[index]!r} gave {retried[index].text!r}")
    yield f"  under {_POOR_CHRF} chrF with no warning (listed above)", str(len(silent))
    confidence = np.array([each.confidence for each in retried])
    ranks = [values.argsort().argsort().tolist() for values in (confidence, chrf)]
    yield "  rank correlation of confidence and chrF", f"{correlation(*ranks):.2f}"
    fifths = np.array_split(chrf[confidence.argsort()], 5)
    yield "  mean chrF by fifths of confidence", " ".join(f"{each.mean():.0f}" for each in fifths)


def quality(args: argparse.Namespace, load: Callable[..., Translator]) -> Iterator[Row]:
    source = lines(args.ntrex / "newstest2019-src.eng.txt")[::10]
    for target, name in _QUALITY_SET.items():
        references = [lines(args.ntrex / f"newstest2019-ref.{name}.txt")[::10]]
        retried, once, cost = in_turns(load(), source, target, args.rounds)
        yield f"quality set, {target}: chrF / BLEU", scores(retried, references)
        yield "  with --no-retry", scores(once, references)
        yield "  against --no-retry", cost
        yield "  lines with a warning", f"{sum(bool(t.warnings) for t in retried)} of {len(source)}"


def into_english(args: argparse.Namespace, load: Callable[..., Translator]) -> Iterator[Row]:
    references = [lines(args.into_english / "newstest2019-src.eng.txt")[::10]]
    for source, name in _QUALITY_SET.items():
        texts = lines(args.into_english / f"newstest2019-ref.{name}.txt")[::10]
        translations = load().translate(texts, "en", source)
        for text, each in list(zip(texts, translations, strict=True))[::10]:
            note(f"{text!r} gave {each.text!r}{' (warned)' * bool(each.warnings)}")
        yield f"quality set, from {source}: chrF / BLEU", scores(translations, references)
        yield (
            "  lines with a warning",
            f"{sum(bool(t.warnings) for t in translations)} of {len(texts)}",
        )


def labels(args: argparse.Namespace, load: Callable[..., Translator]) -> Iterator[Row]:
    for path in args.labels:
        with path.open(encoding="utf-8", newline="") as file:
            (_, target), *pairs = csv.reader(file)
        source, references = ([pair[side] for pair in pairs] for side in (0, 1))
        retried, once, cost = in_turns(load(), source, target, args.rounds)
        yield f"{path.name}: chrF / BLEU", scores(retried, [references])
        yield "  with --no-retry", scores(once, [references])
        yield "  against --no-retry", cost
        scored = zip(texts_of(retried), references, strict=True)
        far = np.array([sentence_chrf(text, [own]).score < _FAR_CHRF for text, own in scored])
        warned = np.array([bool(each.warnings) for each in retried])
        yield "  strings with a warning", f"{warned.sum()} of {len(source)}"
        yield f"  under {_FAR_CHRF} chrF, with a warning", f"{(far & warned).sum()} of {far.sum()}"
        least = np.argsort([each.confidence for each in retried])[: len(source) // 3]
        yield "  and among the least sure third", f"{far[least].sum()} of {far.sum()}"


def terms(args: argparse.Namespace, load: Callable[..., Translator]) -> Iterator[Row]:
    """A term counts if its translation is in the output, letter for letter but in any case."""
    translator, listed = load(), [json.loads(line) for line in lines(args.terms)][:: args.every]
    without = translator.translate([each["en"] for each in listed], "de")
    guided = [translator.translate(each["en"], "de", glossary=each["proper"]) for each in listed]
    for name, translations in (("with their glossaries", guided), ("without", without)):
        found = [
            term.casefold() in translation.text.casefold()
            for each, translation in zip(listed, translations, strict=True)
            for term in each["proper"].values()
        ]
        share = f"{sum(found)} of {len(found)} ({np.mean(found):.1%})"
        yield f"terms {name}", f"{share}; {scores(translations, [[e['de'] for e in listed]])}"


def ablation(args: argparse.Namespace, load: Callable[..., Translator]) -> Iterator[Row]:
    """For each rule, the texts that it changes, and their chrF and warnings with it and without."""
    translator, rows = load(), list[tuple[str, str, str, Translation]]()
    for path in args.rules:
        with path.open(encoding="utf-8", newline="") as file:
            (_, target), *pairs = csv.reader(file)
        done = translator.translate([source for source, _ in pairs], target)
        rows += [(target, pair[0], pair[1], each) for pair, each in zip(pairs, done, strict=True)]
    for name, rule in rules().items():
        changed = []
        for target in {row[0] for row in rows}:
            own = [row[1:] for row in rows if row[0] == target and rule.may_apply(row[1], row[3])]
            with rule.switched_off():
                done = translator.translate([source for source, _, _ in own], target)
            for (source, reference, usual), other in zip(own, done, strict=True):
                if (usual.text, usual.warnings) != (other.text, other.warnings):
                    note(f"{name}: {source!r} gave {usual.text!r}, and without {other.text!r}")
                    changed.append((reference, usual, other))
        yield name, _effect(changed) if changed else "changes nothing"


def _effect(changed: Sequence[tuple[str, Translation, Translation]]) -> str:
    references, *both = zip(*changed, strict=True)
    chrf = " / ".join(f"{corpus_chrf(texts_of(own), [references]).score:.1f}" for own in both)
    warned = " / ".join(str(sum(bool(each.warnings) for each in own)) for own in both)
    return f"changes {len(changed)}; with / without: chrF {chrf}, warned {warned}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--cases", type=Path, nargs="+", help="JSON Lines, such as tests/cases/checks.jsonl")
    add("--mixed", type=Path, nargs="+", help="English lines, then their German references")
    add("--ntrex", type=Path, help="the folder of NTREX's files")
    add("--into-english", type=Path, metavar="NTREX", help="the same folder, for a Flan-T5")
    add("--labels", type=Path, nargs="+", help="CSV files of interface strings, headed like en,de")
    add("--terms", type=Path, help="the WMT25 terminology task's English-German lines")
    add("--every", type=int, default=1, metavar="N", help="take every Nth line of --terms")
    add("--rules", type=Path, nargs="+", help="CSV files like --labels, to try each rule on")
    add("--without", nargs="+", default=[], choices=rules(), metavar="RULE", help="switch off")
    add("--model-name", default="t5-large")
    add("--rounds", type=int, default=1, help="of timing")
    args = parser.parse_args()
    parts = {"cases": cases, "mixed": mixed, "ntrex": quality, "terms": terms}
    parts |= {"labels": labels, "into_english": into_english, "rules": ablation}
    if not (asked := [part for name, part in parts.items() if getattr(args, name)]):
        parser.error(f"give the data for at least one of {', '.join(parts)}")
    translators: dict[tuple[str, str | None], Translator] = {}

    def load(name: str | None = None, quantize: str | None = "int8") -> Translator:
        if (key := (name or args.model_name, quantize)) not in translators:
            translators[key] = Translator(key[0], quantize=quantize, encoder_cache_bytes=0)
            translators[key].translate(WARM_UP, "de")
        return translators[key]

    with ExitStack() as stack:
        for name in args.without:
            stack.enter_context(rules()[name].switched_off())
        show([args.model_name, ""], [row for part in asked for row in part(args, load)])


if __name__ == "__main__":
    main()
