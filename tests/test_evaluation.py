"""`t5spec eval`."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import datasets
import pytest
import tiny
from conftest import SMALL, finish, load, start

import t5spec
import t5spec.evaluation.evaluate as evaluation
from t5spec.evaluation.advice import recommend

ROWS = [line.split("\t") for line in tiny.SAMPLE.read_text("utf-8").splitlines()[1:4]]
ENGLISH, GERMAN = ([row[i] for row in ROWS] for i in (0, 1))
PAIR = [*SMALL, "--draft-model-name", "google/flan-t5-small"]


def write(name, lines):
    Path(name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return name


def read_report(folder="out"):
    return json.loads(Path(folder, "report.json").read_text())


@pytest.fixture(scope="module")
def expected_bleu():
    return t5spec.evaluate(ENGLISH, GERMAN, "de", model=load("t5-small"))["runs"][0]["bleu"]


def test_the_report_agrees_with_sacrebleu_and_its_flags_work(cli):
    references = [write("a.de", GERMAN), write("b.de", [line.lower() for line in GERMAN])]
    data = ["--source", write("in.en", ENGLISH), "--reference", *references, "--to", "de"]
    outcome = cli("eval", *PAIR, *data, "--tokenize", "intl", "--output", "out")
    report = read_report()
    assert [run["name"] for run in report["runs"]] == ["target", "draft", "speculative"]
    for run in report["runs"]:
        flags = ["-i", f"out/{run['hypotheses']}", "-m", "bleu", "chrf", "-tok", "intl", "-w", "4"]
        bleu, chrf = json.loads(
            subprocess.check_output([sys.executable, "-m", "sacrebleu", *references, *flags])
        )
        assert [run["bleu"], run["chrf"]] == pytest.approx([bleu["score"], chrf["score"]], abs=1e-3)
        assert report["signatures"] == {"bleu": bleu["signature"], "chrf": chrf["signature"]}
        assert f"{run['bleu']:.2f}" in outcome.out
    _, draft, speculative = report["runs"]
    assert speculative["identical"] == 1 > draft["identical"]
    assert draft["bleu_interval"][0] <= draft["bleu_difference"] <= draft["bleu_interval"][1]
    assert "too small" in outcome.out
    assert Path("out/plot.png").read_bytes().startswith(b"\x89PNG")
    assert "| speculative" in Path("out/report.md").read_text()
    flags = shlex.split(report["recommendation"]["flags"])
    assert cli("translate", *flags, "--text", "Thank you.", "--to", "de").out == "Vielen Dank.\n"


@pytest.mark.parametrize("kind", ["sample", "table", "named table", "jsonl", "dataset"])
def test_each_source_of_data_gives_the_same_score(cli, kind, expected_bleu):
    pairs = list(zip(ENGLISH, GERMAN, strict=True))
    rows = [{"id": 1, "translation": {"de": de, "en": en}} for en, de in pairs]
    datasets.Dataset.from_list(rows).to_parquet("wmt/test.parquet")
    datasets.Dataset.from_list(rows[:1]).to_parquet("wmt/train.parquet")
    data = {
        "sample": ["--limit", 3],
        "table": ["--source", write("a.tsv", ["a\tb", *map("\t".join, pairs)])],
        "named table": [
            *("--source", write("b.tsv", ["x\ty\tz", *(f"{de}\t1\t{en}" for en, de in pairs)])),
            *("--column", "z", "--reference-column", "x"),
        ],
        "jsonl": ["--source", write("a.jsonl", map(json.dumps, rows))],
        "dataset": ["--dataset", "wmt"],
    }
    assert cli("eval", *SMALL, *data[kind], "--to", "de", "--output", "out").code == 0
    assert read_report()["runs"][0]["bleu"] == expected_bleu


def test_a_test_set_is_read_from_sacrebleus_folder(tmp_path, expected_bleu):
    (tmp_path / "wmt14").mkdir()
    for field in ("src", "ref", "docid", "genre", "origlang"):
        write(tmp_path / "wmt14" / f"wmt14.en-de.{field}", GERMAN if field == "ref" else ENGLISH)
    flags = ["--test-set", "wmt14", "--to", "de", "--output", tmp_path]
    assert (
        finish(start("eval", *SMALL, *flags, env=os.environ | {"SACREBLEU": str(tmp_path)})).code
        == 0
    )
    assert read_report(tmp_path)["runs"][0]["bleu"] == expected_bleu


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--source", "three", "--reference", "two"], ["3 lines", "has 2"]),
        (["--source", "none", "--reference", "none"], ["empty"]),
        (["--source", "t.csv"], ["'a', 'b', 'c'", "--reference-column"]),
        (
            ["--source", "t.csv", "--column", "a", "--reference-column", "x"],
            ["'x'", "'a', 'b', 'c'"],
        ),
        (["--test-set", "wmt99"], ["wmt99"]),
        (["--delta", "0,2"], ["--delta"]),
        (["--limit", "0"], ["--limit"]),
        (["--tokenize", "nonsense"], ["--tokenize", "13a"]),
    ],
)
def test_bad_data_is_one_line_and_loads_no_model(cli, no_loading, arguments, words):
    for name, lines in {
        "three": ENGLISH,
        "two": GERMAN[:2],
        "none": [],
        "t.csv": ["a,b,c", "1,2,3"],
    }.items():
        write(name, lines)
    assert cli("eval", *SMALL, "--to", "de", *arguments).refuses(*words)


def test_an_interrupted_sweep_keeps_its_runs_and_goes_on(cli, monkeypatch):
    real, labels = evaluation.measure, []

    def interrupted_once(*arguments):
        labels.append(arguments[-1])
        if len(labels) == 2:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(evaluation, "measure", interrupted_once)
    command = ["eval", *PAIR, "--limit", 2, "--num-draft", 3, "--delta", 0, 1, "--output", "out"]
    assert cli(*command).code == 130
    kept = read_report()
    assert (len(kept["runs"]), kept["complete"]) == (3, False)
    assert cli(*command).code == 0
    report = read_report()
    assert (report["runs"][:3], report["complete"]) == (kept["runs"], True)
    assert report["runs"][3]["acceptance_rate"] == 1
    assert len(labels) == 3


def test_the_fastest_setting_within_the_drop_is_recommended():
    def run(name, change, speedup):
        return {"name": name, "num_draft": 4, "delta": -change / 2, "speedup": speedup} | {
            "bleu_difference": change,
            "bleu_interval": [change - 0.1, change + 0.1],
            "speedup_interval": [speedup, speedup],
        }

    runs = [run("target", 0, 1), run("draft", -3, 9), run("a", -0.2, 2), run("b", -0.8, 3)]
    assert recommend(runs, 0.5, 500) == {
        "run": "a",
        "flags": "--num-draft 4 --delta 0.1",
        "cautions": [],
    }
    assert "too small" in recommend(runs, 0.25, 500)["cautions"][0]
    assert recommend([runs[0], run("slow", 0, 0.8)], 0.5, 500)["flags"] == "--regular-decode"


def test_sources_alone_give_speed_agreement_and_doubts(cli):
    Path("in.txt").write_text("Thank you.\nEl ferry fue cancelado por la tormenta.\n")
    Path("terms.csv").write_text("house,Gebäude\n")
    data = ["--source", "in.txt", "--to", "de", "--glossary", "terms.csv", "--no-retry"]
    outcome = cli("eval", *SMALL, *data, "--output", "out")
    assert "BLEU" not in outcome.out
    report = read_report()
    for run in report["runs"]:
        assert (run["identical"], run["n_warnings"], "bleu" in run) == (1, 1, False)
        assert 0 < run["confidence"] < 1 < run["tokens_per_second"]
    assert {"--glossary", "terms.csv", "--no-retry"} <= {*report["recommendation"]["flags"].split()}
