"""Markdown as the generators of documentation sites extend it."""

import gc
import html
import re

import pytest
from documents import unchanged
from hypothesis import given, settings
from hypothesis import strategies as st

from t5spec.errors import T5SpecError

# The translator writes in capitals, and each word to translate is marked with a «».
PAGES = [
    "import {A,\n  B} from './x';\nexport const a = {\n\n b: 'no words'};\n\n«Then this»",
    '<p title="«Pay» US$5">«Pay» US$5 «or» ==«more»==</p>\n\n«A» <a title="«Or» US$6">«link»</a>',
    "## 1. «First step»",
    "«import taxes are high»\n\n«export them»",
    ":::warning[«Hot» *«oven»*]{.wide}\n«Stay back»\n:::\n«After»",
    "::::tip «Your turn»\n«Outer»\n:::note\n«Inner»\n:::\n::::",
    "::: {.callout title='x'}\n«Inside»\n:::",
    "«Before»\n{{< highlight go >}}\nfor a in b\n\n  print it\n{{< /highlight >}}\n«After»",
    "«Run» {{< highlight sh >}}rm a*b c*d{{< /highlight >}} «now»",
    "{%- highlight ruby %}\nif door\n{% endhighlight -%}\n{{% tip %}}\n«Mind»\n{{% /tip %}}",
    '{{< figure src="a.png"\n   title="A cat" >}}\n«Below»',
    '!!! note "«Mind it»"\n    «Body»\n\n    ??? tip\n\n        «Deeper»\n\n'
    "        ```\n        code\n        ```\n\n«After»",
    '=== "«First tab»"\n\n    - «An item»\n\n--8<-- "part.md"\n\n/// note | «Title»\n«Body»\n///',
    "«A list»\n{ #id .wide }\n\n*[WHO]: «World body»\n*[UN]: «Other body»",
    "«Get» [«the map»](a.pdf){ .button } «or» ![«a cat»](c.png){ width=20 } «by» ++ctrl+page-up++",
    "«Term»\n:   «Its meaning»\n\n    «More of it»",
    "«Some» ==«marked words»== «and» [«small ones»]{.smallcaps}",
    "(top)=\n# «Top»\n% a comment\n«See» {ref}`«the start» <top>` «and» {term}`yield`",
    "````{admonition} «Title»\n:class: tip\n\n«Body»\n```{code-block} c\nint a\n```\n````\n«End»",
    "```{toctree}\nfirst page\n```\n\n:::{unknown} an argument\nits body\n:::\n«End»",
    "````md\n```{note}\nan example\n```\n!!! note\n````\n«End»",
    "- ```\n  :::tip Example\n  ```\n\n«End»",
    "«Bees» [see @a2019, p. 2; -@b] «fly».^[«They» *«do»*.] «So»",
    "«We» [«know»] «no» ~«such»~ ^[1] «syntax», 2 * 3 «or» «a_b_»",
    r"«Keep» \{«this»\} «and» \[«that»\] «escaped»",
]
MDX_PAGES = [
    '<Tabs\n  values={[{label: "no", f: a => a > 1}]}>\n  <TabItem value="a" label="«Apple»">\n'
    "    «Indented prose»\n\n    ```js\n    let a\n    ```\n  </TabItem>\n</Tabs>",
    "«Pay» <Price of={{a: 1}} /> «or» {props.a * b * c} {/* not this */} «now»",
    '<Card title={name}>\n«Body»\n</Card>\n\n<div style={{color: "red"}}>«Hello»</div>',
]


def check(run, name, page, newline):
    parts = page.replace("\n", newline).replace("»", "«").split("«")
    expected = "".join(part.upper() if i % 2 else part for i, part in enumerate(parts))
    assert run(name, "".join(parts))[0] == expected


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("page", PAGES)
def test_prose_is_translated_and_syntax_keeps_its_bytes(run, page, newline):
    check(run, "a.md", page, newline)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("page", MDX_PAGES + PAGES[:4])
def test_mdx_keeps_its_code(run, page, newline):
    check(run, "a.mdx", page, newline)


@pytest.mark.parametrize(
    ("name", "page", "translation", "expected"),
    [
        ("a.md", "Get [it](u){ .a } now", "<1>Das</1> hol", "[Das](u){ .a } hol"),
        ("a.md", "Get [it]{ .a }\n\n[it]: u", "<1>Das</1> hol", "[Das]{ .a } hol\n\n[it]: u"),
        ("a.md", "Two * three", "*Zwei*", r"\*Zwei\*"),
        ("a.mdx", "Less", "<5 {a}", r"\<5 \{a\}"),
    ],
)
def test_a_translation_makes_no_syntax_and_moves_none(run, name, page, translation, expected):
    assert run(name, page, lambda _: translation)[0] == expected


@settings(max_examples=150)
@given(
    st.lists(
        st.sampled_from([line for p in PAGES + MDX_PAGES for line in p.split("\n")]), max_size=6
    ),
    st.sampled_from(["a.md", "a.mdx"]),
)
def test_any_mixture_keeps_all_but_its_words(run, lines, name):
    page = "\n".join(lines).replace("«", "").replace("»", "")
    assert run(name, page, unchanged)[0] == page
    assert re.findall(r"\w+", html.unescape(run(name, page)[0]).lower()) == re.findall(
        r"\w+", page.lower()
    )


def test_what_only_looks_like_a_property_keeps_its_words(run):
    page = '<div title="Set x={a} here">\nNow y={b}\n</div>\n'
    assert run("a.md", page)[0] == '<div title="SET X={A} HERE">\nNOW Y={B}\n</div>\n'


def test_a_form_sends_what_it_sent(run):
    page = '<option>Green "A"<option value=b>Black</option><input type=submit name=a value=Delete>'
    assert run("a.html", page)[0] == (
        '<option value="Green &quot;A&quot;">GREEN "A"<option value=b>BLACK</option>'
        "<input type=submit name=a value=Delete>"
    )


@pytest.mark.parametrize(
    "inner", ["<svg><g></g></svg>", "<math><mi>x</mi></math>", "<iframe></iframe>"]
)
def test_a_foreign_element_ends_no_paragraph(run, inner):
    page = f'<p translate="no">Red {inner} House</p><p>Press {inner} now</p>'
    assert run("a.html", page)[1] == ["Press <1/> now"]


def test_a_folder_names_the_prose_that_it_only_copied(job, tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name in ("index.md", "history.rst", "logo.png", ".hidden.rst"):
        (folder / name).write_text("Hello")
    [copied] = job("in", "out").warnings
    assert "untranslated: 'history.rst'; extract its messages with `sphinx-build" in copied


def test_a_long_page_reads_as_it_would_in_one_piece(run, monkeypatch):
    pages = [
        *PAGES,
        "[A link] and ![a][b]",
        "- One\n- Two\n\n  More\n- Three",
        "Top\n===",
        "> a\nb",
    ]
    page = "\n\n".join([*pages, "[a link]: u 'A title'\n[b]: v"]).replace("«", "").replace("»", "")
    whole = run("a.md", page)
    for size in (1, 30, 200):
        monkeypatch.setattr("t5spec.formats.documents.markdown.tree.PART_SIZE", size)
        assert run("a.md", page) == whole


@pytest.mark.parametrize(
    ("name", "fitting", "excess"),
    [
        ("a.md", "- Buy `milk`\n" * 2, "- Buy `milk`\n" * 3),
        ("a.md", "- Buy `milk`\n" * 2, "Buy " + "`milk` and " * 9),
        ("a.strings", '"a" = "Buy";\n"b" = "Sell";', '"a" = "Buy";\n"b" = "Sell";\n"c" = "Go";'),
    ],
)
def test_a_file_that_would_take_too_much_memory_is_refused(run, monkeypatch, name, fitting, excess):
    limit = "MAX_PASSAGES" if name == "a.md" else "MAX_MESSAGES"
    monkeypatch.setattr(f"t5spec.formats.splicing.buffer.{limit}", 2)
    assert len(run(name, fitting)[1]) == 2
    with pytest.raises(T5SpecError, match=r"has more than 2 passages .* split it"):
        run(name, excess)
    assert gc.isenabled()
