"""The way to a pair of languages that the model lacks."""

import re
import shlex

import pytest
import tiny
from conftest import SMALL


def test_a_models_pairs_are_listed(cli, tmp_path):
    listed = cli("languages", "--model-name", "t5-small")
    assert listed.out.splitlines()[0] == "en\tde\tEnglish to German"
    assert (len(listed.out.splitlines()), "madlad400" in listed.err) == (3, True)
    assert "ro\ten\t" in cli("languages", "--model-name", "google/flan-t5-small").out
    madlad = cli("languages", "--model-name", tiny.write(tmp_path / "a", "madlad"))
    assert "*\tja\tAny to Japanese\n" in madlad.out
    assert "--prefix" in cli("languages", "--model-name", tiny.write(tmp_path / "b", "mt5")).err


@pytest.mark.parametrize(
    ("languages", "model", "size"),
    [
        ("--to es", "google/madlad400-3b-mt", "11.8 GB"),
        ("--from de --to fr", "google/madlad400-3b-mt", "11.8 GB"),
        ("--from German --to en", "google/flan-t5-large", "3.1 GB"),
    ],
)
def test_a_refusal_names_a_model_that_has_the_pair(cli, languages, model, size):
    refused = cli("translate", *SMALL, *languages.split(), "--text", "Hallo.")
    assert (refused.code, model in refused.err, size in refused.err) == (2, True, True)


def test_the_command_of_a_refusal_works(cli):
    text = ["--text", "Das Haus ist klein."]
    refusal = cli("translate", *SMALL, "--from", "de", "--to", "en", *text).err
    command = re.search(r"t5spec (translate .*) \(a download", refusal)[1]
    assert "house" in cli(*shlex.split(command.replace("large", "small")), *text).out
