// Lists the doubtful sentences, each with its reason, and offers alternatives to them.

import { $, asSentence, element, fromTemplate, say, setChildren } from "./dom.js";
import { alternativesTo, textOf } from "./sentences.js";
import { requestFields } from "./settings.js";

const cards = new WeakMap();

// A card shows its sentence, so its reason needn't quote it.
function reason(warning, { source }) {
  const start = source.replace(/\s+/g, " ").slice(0, 37);
  const quotes = /(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/g;
  return asSentence(warning.replace(quotes, (quote) => (quote.slice(1).startsWith(start) ? "this sentence" : quote)));
}

function newCard(sentence, onChoice) {
  const card = fromTemplate("doubt");
  const place = card.querySelector(".alternatives");
  const button = place.firstElementChild;
  card.querySelector(".original").textContent = sentence.source;
  card.querySelector(".translated").lang = $("translation").lang;
  card.querySelector(".reason").textContent = sentence.warnings.map((each) => reason(each, sentence)).join("\n");

  function choice(text) {
    const option = element("button", { type: "button", textContent: text, lang: $("translation").lang });
    option.addEventListener("click", () => {
      // The one that it replaces stays on offer.
      [sentence.chosen, option.textContent] = [option.textContent, textOf(sentence)];
      onChoice();
    });
    return option;
  }

  button.addEventListener("click", async () => {
    if (button.classList.contains("busy")) return;
    button.classList.add("busy");
    try {
      const texts = (await alternativesTo(sentence, requestFields())).filter((text) => text !== textOf(sentence));
      const heading = texts.length ? "Choose one to use it instead:" : "No other translation was found. Try rewording the sentence.";
      place.replaceChildren(element("p", { textContent: heading, tabIndex: -1 }), ...texts.map(choice));
      place.firstChild.focus();
    } catch (failure) {
      button.classList.remove("busy");
      setChildren(place, [button, element("p", { textContent: failure.message, role: "alert" })]);
    }
  });
  return card;
}

export function showDoubts(sentences, textWarnings, onChoice) {
  for (const sentence of sentences) {
    if (!cards.has(sentence)) cards.set(sentence, newCard(sentence, onChoice));
    say(cards.get(sentence).querySelector(".translated"), textOf(sentence));
  }
  const plain = (warning) =>
    warning.includes("hard-wrapped")
      ? "Some lines seem to break in the middle of a sentence. “Join wrapped lines” under Options mends that."
      : asSentence(warning);
  const general = textWarnings.map((warning) => element("li", { textContent: plain(warning) }));
  setChildren($("doubts"), [...general, ...sentences.map((sentence) => cards.get(sentence))]);
  $("doubts-section").hidden = !$("doubts").firstChild;
}

export function focusDoubt(sentence) {
  cards.get(sentence)?.querySelector("button, [tabindex]").focus();
}
