"""What becomes of an output that is there already: its record, its copies, and `--check`."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import SMALL
from rounds import edit, read, states
from test_files import write

from t5spec import T5SpecError

FOLDERS = "src", "out"


@pytest.fixture(autouse=True)
def site(cli):
    Path("src/guide").mkdir(parents=True)
    write("src/guide/a.md", "Hello there.\n\nGood night.\n")
    write("src/app.json", '{"a": "Open it"}')
    write("src/logo.png", b"\x89PNG")


def names(folder="."):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def test_the_same_command_again_leaves_nothing_more(job):
    for _ in range(3):
        assert job(*FOLDERS).warnings == []
        edit("src/guide/a.md", "Hello", "Hello again")
    assert names("out") == {*names("src"), ".t5spec"}


def test_an_edited_output_is_kept_under_another_name(job):
    files = "src/guide/a.md", "de.md"
    write("de.md", "Von Hand.\n")
    [warning] = job(*files).warnings
    assert ("de.md.bak" in warning, "`update`" in warning) == (True, True)
    edit("de.md", "HELLO", "Moin")
    job(*files)
    assert (read("de.md.bak"), read("de.md.2.bak")[:4]) == ("Von Hand.\n", "Moin")
    assert read("de.md") == "HELLO THERE.\n\nGOOD NIGHT.\n"


def test_a_correction_that_an_update_kept_is_still_a_persons(job):
    job(*FOLDERS)
    edit("out/guide/a.md", "HELLO", "Moin")
    edit("src/guide/a.md", "night", "day")
    job.update(*FOLDERS)
    job(*FOLDERS)
    assert read("out/guide/a.md.bak") == "Moin THERE.\n\nGOOD DAY.\n"


def test_check_tells_and_touches_nothing(job, cli):
    command = ["translate", *SMALL, "--to", "de", "--input", "src", "--output", "out"]
    before = states()
    assert (cli(*command, "--check").code, states()) == (1, before)
    assert "0 kept, 3 added, 0 changed, 0 dropped" in cli(*command, "--update").err
    assert cli(*command, "--check").code == 0
    edit("src/guide/a.md", "night", "day")
    before, job.asked = states(), []
    checked = cli(*command, "--check")
    assert (checked.code, states(), job.asked) == (1, before, [])
    assert "a.md is out of date" in checked.err


def test_the_record_goes_with_a_copy_of_the_folders(job):
    job.update(*FOLDERS)
    for name in FOLDERS:
        shutil.copytree(name, f"clone/{name}", copy_function=shutil.copy)
    edit("clone/src/app.json", "it", "all")
    assert job.update("clone/src", "clone/out") == (2, 0, 1, 0)


def test_a_file_that_can_not_be_matched_stops_no_other(job):
    job.update(*FOLDERS)
    write("out/app.json", "{broken")
    edit("src/guide/a.md", "night", "day")
    with pytest.raises(T5SpecError, match="1 file failed"):
        job.update(*FOLDERS)
    assert (read("out/app.json"), "GOOD DAY" in read("out/guide/a.md")) == ("{broken", True)


def test_an_edited_copy_and_a_file_without_a_source_stay(job):
    job.update(*FOLDERS)
    write("out/logo.png", "German logo")
    write("src/logo.png", "New logo")
    Path("src/app.json").unlink()
    job.update(*FOLDERS)
    assert (read("out/logo.png"), read("out/app.json")) == ("German logo", '{"a": "OPEN IT"}')
    assert len(job.result.warnings) == 2


def test_an_edit_during_the_job_is_not_replaced(job, monkeypatch):
    job(*FOLDERS)
    edit("src/guide/a.md", "night", "day")
    monkeypatch.setattr(job, "identity", lambda *_: edit("out/guide/a.md", "HELLO", "Moin") or {})
    with pytest.raises(T5SpecError, match="changed during the job"):
        job.update(*FOLDERS)
    assert read("out/guide/a.md").startswith("Moin")


def test_a_table_is_updated_whole_unless_it_was_edited(job):
    write("in.csv", "text\nA chair\n")
    job("in.csv", "out.csv")
    edit("in.csv", "chair", "table")
    assert job.update("in.csv", "out.csv") == (0, 0, 1, 0)
    edit("out.csv", "A TABLE", "Ein Tisch")
    edit("in.csv", "table", "bed")
    with pytest.raises(T5SpecError, match="only as a whole"):
        job.update("in.csv", "out.csv")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [(": 2,", ": 9,", "upgrade"), ('["machine"', "[3", "can't read"), ('"de"', '"fr"', "in fr")],
)
def test_a_record_that_does_not_fit_is_refused(job, old, new, words):
    job.update(*FOLDERS)
    edit("out/.t5spec", old, new)
    with pytest.raises(T5SpecError, match=words):
        job.update(*FOLDERS)


@pytest.mark.parametrize("flags", [["--text", "Hi"], ["--input", "src/app.json"]])
def test_an_update_needs_an_output(translate, flags):
    assert translate("--update", *flags).refuses("--update")
