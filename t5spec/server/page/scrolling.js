// The two panes scroll together, each at the same share of its length.

import { $ } from "./dom.js";

const panes = [$("text"), $("translation")];
const room = (pane) => pane.scrollHeight - pane.clientHeight;
const followed = new WeakMap(); // where a pane was put, whose event mustn't move the other back

for (const [pane, other] of [panes, panes.toReversed()]) {
  pane.addEventListener("scroll", () => {
    const isEcho = followed.get(pane) === pane.scrollTop;
    followed.delete(pane);
    if (isEcho || !room(pane)) return;
    other.scrollTop = (room(other) * pane.scrollTop) / room(pane);
    followed.set(other, other.scrollTop);
  });
}
