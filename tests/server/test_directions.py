"""Several models in one server, and lists in several languages."""

import pytest
from servers import KEY, SPANISH, serving

GERMAN, FRENCH = "Das Haus ist nicht sehr groß.", "La maison est dans une petite ville."


def test_a_text_of_a_list_that_cannot_be_read_is_left_and_told(server):
    status, answer = server.translate(["The house is small.", SPANISH, "Thanks."], source="auto")
    assert [each["language"] for each in answer["detectedLanguage"]] == ["en", "es", "en"]
    assert (status, answer["translatedText"][:2]) == (200, ["Das Haus ist klein.", SPANISH])
    assert ("Spanish" in answer["warnings"][1][0], answer["confidence"][1]) == (True, 0)
    detected = server.ask("/detect", {"q": [GERMAN, FRENCH], "api_key": KEY})[1]
    assert [each["language"] for each in detected] == ["de", "fr"]
    assert server.translate([SPANISH, SPANISH], source="auto")[0] == 400


@pytest.mark.parametrize("seed", [-1, -(2**70), 2**70])
def test_any_integer_is_a_seed(server, seed):
    body = {"prompt": "translate English to German: Thanks.", "temperature": 2, "seed": seed}
    key = {"Authorization": f"Bearer {KEY}"}
    first, second = (server.ask("/v1/completions", body, **key) for _ in range(2))
    assert (first[0], first[1]["choices"]) == (200, second[1]["choices"])


@pytest.mark.slow
def test_each_direction_goes_to_the_first_model_that_has_it(server):
    with serving("--more-models", "google/flan-t5-small") as both:
        offered = {each["code"]: each["targets"] for each in both.ask("/languages")[1]}
        assert offered == {"en": ["de", "fr", "ro"], "de": ["en"], "fr": ["en"], "ro": ["en"]}
        english = "The ferry was cancelled because of the storm."
        assert both.text(english) == server.text(english)
        answer = both.translate([GERMAN, FRENCH], source="auto", target="en")[1]
        assert [each["language"] for each in answer["detectedLanguage"]] == ["de", "fr"]
        assert all("house" in text for text in answer["translatedText"])
        chat = {"model": "t5-small:en", "messages": [{"role": "user", "content": GERMAN}]}
        reply = both.ask("/v1/chat/completions", chat, Authorization=f"Bearer {KEY}")[1]
        assert reply["choices"][0]["message"]["content"] == answer["translatedText"][0]
        assert both.translate(GERMAN, source="de", target="fr")[0] == 400
