// Translates a text sentence by sentence, and asks only for those that it hasn't got.

import { ask, follow } from "./api.js";
import { thisTab } from "./storage.js";

const AT_ONCE = 200;
const MOST_REMEMBERED = 10_000;

// Each has its `source`, and as they come, its `pieces`, `warnings` and `isDone`.
const known = new Map(thisTab.get("sentences", []));

export const modelsText = (sentence) => sentence.pieces.map(({ text }) => text).join("");
export const textOf = (sentence) => sentence.chosen ?? modelsText(sentence);
export const isDoubtful = (sentence) => sentence.isDone && sentence.warnings.length > 0 && sentence.chosen === undefined;
const surroundingsOf = ({ wraps }) => ({ wraps });

// `parts` are sentences, and the strings between them. `used` are the translations of the terms in them.
export async function split(text, model, fields, signal) {
  const { parts, warnings } = await ask("page/sentences", { ...fields, q: text }, signal);
  const sentenceFor = ({ sentence: source, terms, wraps }) => {
    // So a new term sends only the sentences that hold it.
    const key = JSON.stringify([model, fields.source, fields.target, fields.delta, terms, source, wraps]);
    const sentence = known.get(key) ?? { key, source, wraps, pieces: [], warnings: [], isDone: false };
    known.delete(key); // the map is in the order of use
    known.set(key, sentence);
    return sentence;
  };
  const used = parts.flatMap(({ terms = [] }) => terms.map(([, translation]) => translation));
  return { parts: parts.map((part) => part.kept ?? sentenceFor(part)), warnings, used };
}

// Returns the statistics of each sentence that it translated.
export async function translateMissing(parts, fields, signal, onProgress) {
  const missing = [...new Set(parts.filter((part) => part.isDone === false))];
  const stats = [];
  for (let first = 0; first < missing.length; first += AT_ONCE) {
    const group = missing.slice(first, first + AT_ONCE);
    for (const sentence of group) sentence.pieces = [];
    const request = { ...fields, q: group.map(({ source }) => source), surroundings: group.map(surroundingsOf) };
    const answer = await follow("translate/stream", request, signal, "translatedText", ({ index, pieces, warnings }) => {
      const sentence = group[index];
      sentence.pieces = [...sentence.pieces, ...pieces];
      if (warnings) Object.assign(sentence, { warnings, isDone: true });
      onProgress();
    });
    stats.push(...answer.stats);
  }
  return stats;
}

export async function alternativesTo(sentence, fields) {
  const { alternatives } = await ask("translate", { ...fields, q: sentence.source, surroundings: [surroundingsOf(sentence)], alternatives: 3 });
  return alternatives;
}

export function keepSentences(parts) {
  const done = new Set(parts.filter((part) => part.isDone));
  thisTab.set("sentences", [...done].map((sentence) => [sentence.key, sentence]));
  for (const key of known.keys()) {
    if (known.size <= MOST_REMEMBERED + parts.length) break;
    known.delete(key);
  }
}
