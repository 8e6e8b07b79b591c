// Lists the run's ideas, with who has each and what became of it: those in hand first, then the open, then the settled.

import { byId, dot, h, setText, sync } from "waggle/dom.js";
import { agentLink, snapshotLink } from "waggle/links.js";
import * as words from "waggle/words.js";

const ORDER = ["taken", "queued", "open", "promoted", "included"];
const TINTS = { taken: "measured", queued: "measured", promoted: "verified", included: "verified" };
const rank = (status) => (ORDER.includes(status) ? ORDER.indexOf(status) : ORDER.length);

export function drawIdeas(view) {
  const { timeline, at } = view;
  const proposals = timeline.series("idea").values.slice(0, timeline.count("idea", at));
  byId("ideas-card").hidden = !proposals.length;
  const ideas = proposals.map((_, index) => [index + 1, ...timeline.get(`idea/${index + 1}`, at)]);
  ideas.sort((one, two) => rank(one[1]) - rank(two[1]));
  const counts = [...Map.groupBy(ideas, ([, status]) => status)].map(([status, some]) => `${words.count(some.length)} ${status}`);
  setText(byId("ideas-count"), counts.join(", "));
  sync(byId("ideas"), ideas, JSON.stringify, ([number, status, holder, snapshot, measured, dropped]) => {
    const [text, place, guess, author] = proposals[number - 1];
    const group = holder && timeline.get(`agent/${holder}`, at)?.[0];
    const about = [place, guess && `may gain ${guess}`, `from ${author}`].filter(Boolean).join(" · ");
    return h(
      "li",
      h("span.soft.number", String(number)),
      h(".summary", h("p", text), h("p.soft", about), dropped && h("p.soft", `Dropped: ${dropped}`)),
      h("strong", measured),
      snapshot && snapshotLink(view, snapshot),
      h("span.holder", holder ? [group ? dot(group) : "", agentLink(view, holder)] : ""),
      h("span.status", h(`span.grade.${TINTS[status] ?? "claimed"}`, status)),
    );
  });
}
