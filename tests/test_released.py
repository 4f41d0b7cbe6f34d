"""What a release offered and stored keeps working. Add to `released/`, and never change it."""

import inspect
import json
import re
import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import tiny
from conftest import ROOT, SMALL, finish, load, start

import t5spec
from t5spec.checkpoint.hf_config import rename
from t5spec.checkpoint.locate import locate
from t5spec.cli import main
from t5spec.evaluation.environment import hardware

RELEASED = ROOT / "tests" / "released"
INTERFACE = json.loads((RELEASED / "interface.json").read_text())
BATCH = json.loads((RELEASED / "batch.json").read_text())


def check_parameters(function, released):
    now = list(inspect.signature(function).parameters)
    positional, _, keywords = (part.split() for part in released.partition("*"))
    assert now[: len(positional)] == positional
    assert set(keywords) <= set(now)


@pytest.mark.parametrize("name", INTERFACE["library"])
def test_parameters_keep_their_names_and_places(name):
    export, _, method = name.partition(".")
    owner = getattr(t5spec, export)
    check_parameters(getattr(owner, method) if method else owner, INTERFACE["library"][name])


def test_a_batch_and_its_requests_keep_their_members():
    batch = t5spec.SpeculativeDecoder(load("t5-small")).batch()
    for kind, instance in {"Batch": batch, "Request": batch.add("Hi")}.items():
        for name, parameters in BATCH[kind]["methods"].items():
            check_parameters(getattr(instance, name), parameters)
        assert all(hasattr(instance, name) for name in BATCH[kind]["fields"].split())


def test_a_program_that_drives_a_batch():
    batch, seen = t5spec.SpeculativeDecoder(load("t5-small"), batch_size=2).batch(), []
    prompt = "translate English to German: The house is small."
    whole = batch.add(prompt, on_token=seen.append)
    cancelled, cut = batch.add(prompt), batch.add(prompt, max_tokens=2)
    assert (batch.step(), len(batch), batch.room, whole.result) == ([], 3, 0, None)
    assert [len(each.tokens) for each in (whole, cancelled, cut)] == [1, 1, 0]
    cancelled.cancel()
    ended = []
    while batch:
        ended += batch.step()
    assert ended == [cancelled, cut, whole]
    assert [(each.result.text, each.result.finish_reason) for each in ended] == [
        ("Das", "cancelled"),
        ("Das Haus", "length"),
        ("Das Haus ist klein.", "stop"),
    ]
    assert (seen, batch.step()) == (whole.chunks, [])


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_flags_stay(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    offered = re.findall(r"(?:^  |, )(--?[a-z-]+)", capsys.readouterr().out, re.M)
    assert set(INTERFACE["flags"][command].split()) <= set(offered)


@pytest.mark.parametrize("quantize", [None, "int8"])
def test_a_model_of_format_1_opens(tmp_path, quantize):
    """The weights are whole multiples of the one scale, so int8 holds them exactly."""
    folder, scale = tiny.write(tmp_path / "model"), 2.0**-6
    metadata = json.loads((RELEASED / "model-1.json").read_text()) | {"quantize": quantize}
    arrays = {
        "t5spec.json": np.frombuffer(json.dumps(metadata).encode(), np.uint8),
        "tokenizer.json": np.fromfile(folder / "tokenizer.json", np.uint8),
    }
    config, expected = locate(folder).config, {}
    for theirs, tensor in tiny.tensors("t5").items():
        if name := rename(theirs, config):
            levels = np.clip(np.rint(tensor / scale), -63, 63)
            expected[theirs] = levels * scale
            arrays[name] = expected[theirs].astype(ml_dtypes.bfloat16).view("V2")
            if quantize and re.search(r"_proj|dense", name):
                shape = (1, tensor.shape[1]) if ".wo." in name else (len(tensor), 1)
                arrays[name] = levels.astype(np.int8)
                arrays[f"{name}.scales"] = np.full(shape, scale, ml_dtypes.bfloat16).view("V2")
    np.savez(tmp_path / "old.npz", **arrays)
    tiny.save_file(expected, folder / "model.safetensors")

    old, new = (
        next(t5spec.SpeculativeDecoder(load(path)).stream("The ferry"))
        for path in (tmp_path / "old.npz", folder)
    )
    assert old.token == new.token
    assert old.logprob == pytest.approx(new.logprob, abs=0.2 if quantize else 0)


def test_a_job_of_format_1_goes_on(translate):
    shutil.copytree(RELEASED / "job-1", "out.txt.unfinished")
    Path("in.txt").write_text("Good night.\nThank you.\n")
    assert "Resuming" in translate("--input", "in.txt", "--output", "out.txt").err
    assert Path("out.txt").read_text() == "From the journal.\nVielen Dank.\n"


def test_a_job_of_format_1_on_markdown_goes_on_line_by_line(translate):
    shutil.copytree(RELEASED / "markdown-job-1", ".", dirs_exist_ok=True)
    assert "Resuming" in translate("--input", "guide.md", "--output", "guide.de.md").err
    assert Path("guide.de.md").read_text() == (
        "Entry 1 of the journal.\n\nEntry 3 of the journal.\nist klein.\n\nVielen Dank.\n"
    )


def test_a_ray_job_of_format_1_goes_on(tmp_path):
    shutil.copytree(RELEASED / "ray-job-1", tmp_path, dirs_exist_ok=True)
    folder = ["--ray", "--input", "in", "--output", "out", "--column", "text"]
    assert "Resuming" in finish(start("translate", *SMALL, "--to", "de", *folder, cwd=tmp_path)).err
    lines = "".join((tmp_path / "out" / name).read_text() for name in ("a.jsonl", "more/b.jsonl"))
    assert [json.loads(line)["translation_de"] for line in lines.splitlines()] == [
        "Entry 1 of the journal.",
        None,
        "Entry 2 of the journal.",
        "Vielen Dank.",
    ]


def test_a_report_of_format_1_goes_on(cli):
    shutil.copytree(RELEASED / "report-1", "out")
    old = json.loads(Path("out/report.json").read_text())
    old["hardware"] = hardware(load("t5-small").network.ops)
    Path("out/report.json").write_text(json.dumps(old))
    assert cli("eval", *SMALL, "--limit", 2, "--delta", 0, 1, "--output", "out").code == 0
    new = json.loads(Path("out/report.json").read_text())
    assert (new["runs"][:-1], new["complete"]) == (old["runs"], True)
