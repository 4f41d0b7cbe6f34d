// Talks to the server, and puts each way of failing into plain words.

import { $, asSentence } from "./dom.js";

const UNREACHABLE = "The translator can't be reached.";
const PASSING = {
  408: "The connection is too slow.",
  429: "The translator is busy.",
  502: UNREACHABLE,
  503: UNREACHABLE,
  504: "The translator took too long to answer.",
};

export class Failure extends Error {
  // One that `passes` may go away by itself. `columns` are those of a table that needs a choice.
  constructor(message, { passes = false, needsKey = false, columns } = {}) {
    super(message);
    Object.assign(this, { passes, needsKey, columns });
  }
}

const key = () => $("key").value.trim();
const brokenOff = () => new Failure("The connection broke off before the translation was finished.", { passes: true });

function failure(status, { error, columns } = {}) {
  const isOurs = typeof error === "string";
  if (status === 403 && isOurs) {
    const message = key() ? "That API key isn't right." : "This translator needs an API key.";
    return new Failure(`${message} Whoever runs it can give you one.`, { needsKey: true });
  }
  if (status in PASSING) return new Failure(PASSING[status], { passes: true });
  if (status === 413) return new Failure("That is too large to translate at once. Try it in smaller parts.");
  if (status < 500 && isOurs) return new Failure(asSentence(error), { columns });
  return new Failure("Something went wrong in the translator.");
}

async function send(path, fields, signal) {
  const request = { signal, cache: "no-store" };
  if (fields instanceof FormData) {
    fields.set("api_key", key());
    Object.assign(request, { method: "POST", body: fields });
  } else if (fields) {
    const body = JSON.stringify({ ...fields, api_key: key() });
    Object.assign(request, { method: "POST", body, headers: { "Content-Type": "application/json" } });
  }
  const response = await fetch(path, request).catch(() => {
    throw new Failure(UNREACHABLE, { passes: true });
  });
  if (!response.ok) throw failure(response.status, await response.json().catch(() => {}));
  return response;
}

export async function ask(path, fields, signal) {
  return (await send(path, fields, signal)).json().catch(() => {
    throw new Failure(UNREACHABLE, { passes: true });
  });
}

// Hands each event to `onEvent`, and returns the last, which is the one that has the field `last`.
export async function follow(path, fields, signal, last, onEvent) {
  const reader = (await send(path, fields, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  for (let pending = ""; ; ) {
    const { value, done } = await reader.read().catch(() => ({ done: true }));
    if (done || signal.aborted) throw brokenOff();
    const lines = (pending + value).split("\n");
    pending = lines.pop();
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const event = JSON.parse(line.slice("data:".length));
      if (event.error) throw failure(event.error.startsWith("the server failed") ? 500 : 400, event);
      if (last in event) return event;
      onEvent(event);
    }
  }
}
