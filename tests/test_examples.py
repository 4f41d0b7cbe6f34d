"""The programs in `examples/`."""

import subprocess
import sys

import pytest
from conftest import ROOT, SENTENCES, in_float32, load
from speculative_loop import speculative_decode

from t5spec import SpeculativeDecoder

PRINTED = {
    "dataset_map": "Guten Morgen.",
    "own_drafter": "Das Haus ist sehr alt.",
    "speculative_loop": "Die Fähre wurde",
}


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_an_example_runs(path):
    done = subprocess.run([sys.executable, path, "t5-small"], capture_output=True, encoding="utf-8")
    assert PRINTED[path.stem] in done.stdout, done.stderr


@in_float32
@pytest.mark.parametrize("draft", ["target", "good", "useless"])
@pytest.mark.parametrize("gamma", [1, 4])
def test_the_loop_gives_the_decoders_tokens(models, draft, gamma):
    expected = SpeculativeDecoder(models["target"]).generate("The ferry", 25).tokens
    assert speculative_decode(models["target"], models[draft], "The ferry", gamma, 25) == expected


def test_the_loop_ends_where_the_decoder_does():
    target, draft = load("t5-small"), load("google/flan-t5-small")
    for prompt in (f"translate English to German: {each}" for each in SENTENCES[:3]):
        expected = SpeculativeDecoder(target, draft).speculative_decode(prompt)
        assert expected.finish_reason == "stop"
        assert speculative_decode(target, draft, prompt) == expected.tokens
