"""The real server on loopback, with the real clients."""

import http.client
import json
import os
import re
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.error import HTTPError
from urllib.parse import urlencode

import openai
import pytest
from conftest import SENTENCES, SMALL, start
from libretranslatepy import LibreTranslateAPI
from playwright.sync_api import expect, sync_playwright

KEY = "s3cret-key"
PROMPT = "translate English to German: The house is small."
DOCUMENT = " ".join(f"In {1000 + i} they said: {SENTENCES[i % 16]}" for i in range(900))


class Server:
    def __init__(self, process):
        self.process = process
        lines = (re.search(r"http://127\.0\.0\.1:(\d+)", line) for line in process.stderr)
        self.port = int(next(filter(None, lines))[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def send(self, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        data = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, data, headers)
        return connection

    def ask(self, *arguments, **headers):
        with self.send(*arguments, **headers).getresponse() as response:
            return response.status, json.load(response), response.headers

    def translate(self, q, **fields):
        return self.ask("/translate", request(q, **fields))[:2]

    def wait_for_rows(self, busy):
        for _ in range(3000):
            if bool(self.ask("/health")[1]["rows"]) == busy:
                return
            time.sleep(0.01)
        raise AssertionError(f"the server is still {'idle' if busy else 'busy'}")


def request(q, **fields):
    return {"q": q, "source": "en", "target": "de", "api_key": KEY} | fields


@contextmanager
def serving(*flags):
    environment = os.environ | {"T5SPEC_API_KEY": KEY}
    with start("serve", *SMALL, "--port", 0, *flags, env=environment) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


@pytest.fixture(scope="module")
def server():
    with serving("-md", "google/flan-t5-small", "--draft", 3) as running:
        yield running


@pytest.fixture
def client(server):
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=KEY, max_retries=0)


def test_the_libretranslate_client(server):
    client = LibreTranslateAPI(server.url, KEY)
    assert client.translate("Austria is small.", "auto", "de") == "Österreich ist klein."
    languages = {each["code"]: (each["name"], each["targets"]) for each in client.languages()}
    assert languages["en"] == ("English", ["de", "fr", "ro"])
    assert languages["ro"] == ("Romanian", [])
    with pytest.raises(HTTPError, match="403"):
        LibreTranslateAPI(server.url, "wrong").translate("Hi", "en", "de")


def test_lists_forms_html_and_unknown_fields(server):
    assert server.translate(["Thank you.", ""], extra=1) == (
        200,
        {"translatedText": ["Vielen Dank.", ""]},
    )
    assert server.translate([]) == (200, {"translatedText": []})
    page = '<p title="a&#39;b">Thank&#32;you.</p>\n<p>The house\nis small.</p> &lt;'
    assert server.translate(page, format="html")[1]["translatedText"] == (
        '<p title="a&#39;b">Vielen Dank.</p>\n<p>Das Haus ist klein.</p> &lt;'
    )
    fields = request("Thank you.", delta="0.1")
    parts = (
        f'--b\r\nContent-Disposition: form-data; name="{k}"\r\n\r\n{v}\r\n'
        for k, v in fields.items()
    )
    for kind, body in (
        ("application/x-www-form-urlencoded", urlencode(fields)),
        ("multipart/form-data; boundary=b", "".join(parts) + "--b--\r\n"),
    ):
        assert server.ask("/translate", body, **{"Content-Type": kind})[1] == {
            "translatedText": "Vielen Dank."
        }


@pytest.mark.parametrize(
    ("body", "word"),
    [
        (request(None), "lacks q"),
        (request([1]), "string"),
        (request("\ud800"), "Unicode"),
        (request("a" * 100_001), "100,000"),
        (request("Hi", target="es"), "Romanian"),
        (request("Hi", target=["de"]), "no language"),
        (request("Hi", source=7), "no language"),
        (request("Hi", format="pdf"), "format"),
        (request("Hi", alternatives=3), "alternatives"),
        (request("Hi", delta=7), "delta"),
        (request("Hi", retry="maybe"), "retry"),
        (request(["Hi", "\ud800"]), "index 1"),
        (request("Hi", num_draft=[1]), "num_draft"),
        ("{broken", "JSON"),
    ],
    ids=lambda value: f"{value!s:.16}",
)
def test_a_bad_request_is_a_clear_400(server, body, word):
    status, answer, _ = server.ask("/translate", body)
    assert status == 400
    assert word in answer["error"]


def test_a_request_may_do_without_retries_or_join_its_lines(server):
    assert server.translate("The room is clean.")[1] == {"translatedText": "Das Zimmer ist sauber."}
    assert "invented" in str(server.translate("The room is clean.", retry=False)[1]["warnings"])
    assert server.translate("The house\nis small.", paragraphs=True)[1] == {
        "translatedText": "Das Haus ist klein."
    }


def test_an_awkward_text_is_answered(server):
    for text in ("Hi " + "Wałęsa" * 1500, "Hi " + "ł" * 8300, "🇩🇪" * 40_000):
        status, answer = server.translate(text)
        assert (status, text[3:] in answer["translatedText"]) == (200, True)


def test_a_large_body_is_refused_before_it_is_sent(server):
    assert server.ask("/translate", "", **{"Content-Length": str(10**9)})[0] == 413


def test_the_openai_client(server, client):
    assert [model.id for model in client.models.list()] == ["t5-small"]
    whole = client.completions.create(model="t5-small", prompt=PROMPT)
    assert (whole.choices[0].text, whole.choices[0].finish_reason) == (
        "Das Haus ist klein.",
        "stop",
    )
    assert whole.usage.total_tokens == whole.usage.prompt_tokens + whole.usage.completion_tokens
    assert whole.usage.completion_tokens_details.accepted_prediction_tokens > 0

    options = {
        "stream": True,
        "stream_options": {"include_usage": True},
        "extra_body": {"num_draft": 0},
    }
    *chunks, last = client.completions.create(model="t5-small", prompt=PROMPT, **options)
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole.choices[0].text
    assert (len(chunks) > 3, chunks[-1].choices[0].finish_reason) == (True, "stop")
    assert last.usage.completion_tokens_details.accepted_prediction_tokens == 0

    prompts = [PROMPT, "summarize: The house is small."]
    cut = client.completions.create(model="t5-small", prompt=prompts, max_tokens=2, top_p=0.9)
    assert [(each.index, each.finish_reason) for each in cut.choices] == [
        (0, "length"),
        (1, "length"),
    ]


def test_openai_errors(client):
    for bad in ({"n": 2}, {"temperature": -1, "stream": True}, {"prompt": "word " * 5000}):
        with pytest.raises(openai.BadRequestError):
            client.completions.create(**{"model": "t5-small", "prompt": PROMPT} | bad)
    with pytest.raises(openai.AuthenticationError):
        client.with_options(api_key="wrong").models.list()


def test_each_client_gets_what_it_would_get_alone(server, translator):
    texts = [*SENTENCES[:12], "\ud800"]
    with ThreadPoolExecutor(len(texts)) as clients:
        *answers, bad = clients.map(server.translate, texts)
    assert [answer["translatedText"] for _, answer in answers] == [
        each.text for each in translator.translate(texts[:-1], "de")
    ]
    assert bad[0] == 400


@pytest.mark.parametrize("path", ["/translate", "/translate/stream"])
def test_a_short_request_passes_a_long_one_whose_client_then_leaves(server, path):
    long = server.send(path, request(DOCUMENT))
    server.wait_for_rows(busy=True)
    assert server.translate("Thank you.")[1] == {"translatedText": "Vielen Dank."}
    assert server.ask("/health")[1]["rows"] > 0
    long.close()
    server.wait_for_rows(busy=False)


def test_overload_sigterm_and_the_log():
    with serving("--max-queue", 1) as server:
        running = server.send(f"/translate?api_key={KEY}", request(DOCUMENT[:6000]))
        server.wait_for_rows(busy=True)
        status, answer, headers = server.ask("/translate", request("Thank you."))
        assert (status, headers["Retry-After"], list(answer)) == (429, "1", ["error"])
        server.process.send_signal(signal.SIGTERM)
        assert "1050" in json.load(running.getresponse())["translatedText"]
        assert server.process.wait(60) == 0
        log = server.process.stderr.read()
    assert "POST /translate 200" in log
    assert not any(secret in log for secret in (KEY, "Thank", "ferry"))


def test_a_taken_port_is_one_line_and_loads_no_model(cli, no_loading):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert cli("serve", *SMALL, "--port", taken.getsockname()[1]).refuses("--port")


CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium isn't installed")
def test_the_page(server):
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=offline).new_page()
        fetched = []
        page.on("request", lambda sent: fetched.append(sent.url))
        page.goto(server.url)
        expect.set_options(timeout=30_000)
        page.select_option("#target", "fr")
        page.fill("#text", f"<img src=x onerror=alert(1)>{SENTENCES[1]}")
        expect(page.locator("#messages")).to_contain_text("API key")
        page.fill("#key", KEY)
        expect(page.locator("#speed")).to_contain_text("tokens/s")
        expect(page.locator("#translation")).to_contain_text(
            "<img src=x onerror=alert(1)>Le conseil"
        )
        assert page.locator("#translation img").count() == 0
        assert all(
            page.locator(f"#translation .{kind}").count() for kind in ("drafted", "corrected")
        )
        page.fill("#delta", "1")
        expect(page.locator("#speed")).to_contain_text(re.compile(r"\b(\d+) of \1 drafted"))
    assert all(url.startswith(server.url) for url in fetched)
