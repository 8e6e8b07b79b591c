// Draws a board's entries, newest first, with the filter and the search.

import { byId, dot, h, sync } from "waggle/dom.js";
import { snapshotLink } from "waggle/links.js";
import { upTo } from "waggle/timeline.js";
import * as words from "waggle/words.js";

const PAGE = 12;
const FILTERS = {
  all: ["All entries", () => true],
  posts: ["Posts and hints", ([grade]) => grade === "claimed"],
  measured: ["Measured", ([grade]) => grade === "measured"],
  verified: ["Verified", ([grade]) => grade === "verified"],
  relayed: ["Relayed", ([, , , origin]) => origin > 0],
};

/** Holds, for each group, the indices of the matching entries, how far the search has come, and how many to show. */
const found = new Map();
/** Caches, for each group, the searchable text of each entry, from the first search on. */
const texts = {};
let query;

export function drawBoardControls({ place }) {
  const [filter, search] = [byId("filter"), byId("search")];
  sync(filter, Object.keys(FILTERS), String, (value) => h("option", { value }, FILTERS[value][0]));
  const wanted = [Object.hasOwn(FILTERS, place.filter) ? place.filter : "all", place.search ?? ""];
  if (String(query) === String(wanted)) return;
  query = [filter.value, search.value] = wanted;
  found.clear();
  filter.onchange = () => place.go({ filter: filter.value === "all" ? null : filter.value });
  search.oninput = () => place.go({ search: search.value || null });
}

export function drawBoard(view, list, group) {
  const { timeline, at } = view;
  const board = timeline.series(`board/${group}`);
  const result = search(timeline, group, board.values);
  const last = timeline.count(`board/${group}`, at);
  const matches = upTo(result.places, last - 1);
  const items = result.places.slice(Math.max(matches - result.shown, 0), matches).reverse();
  if (matches > result.shown) items.push("more");
  if (!matches) items.push(last ? "No entry matches." : "Nothing is on this board yet.");
  sync(list, items, String, (item) => {
    if (typeof item === "number") return entry(view, board.values[item], board.seqs[item]);
    if (item !== "more") return h("li.empty", item);
    const onclick = () => view.redraw((found.get(group).shown += 8 * PAGE));
    return h("li.more", h("button", { onclick }, "Show earlier entries"));
  });
}

function search(timeline, group, entries) {
  if (!found.has(group)) found.set(group, { places: [], searched: 0, shown: PAGE });
  const result = found.get(group);
  const passes = FILTERS[query[0]][1];
  const terms = query[1].toLowerCase().split(/\s+/).filter(Boolean);
  const known = (texts[group] ??= []);
  for (const each of terms.length ? entries.slice(known.length) : []) {
    const [grade, kind, author, , snapshot, ...said] = each;
    known.push([grade, kind.replace("_", " "), author, snapshot && timeline.get("snapshot", snapshot)[0], ...said].join(" ").toLowerCase());
  }
  const has = (term) => known[result.searched].includes(term);
  for (; result.searched < entries.length; result.searched++) {
    if (passes(entries[result.searched]) && terms.every(has)) result.places.push(result.searched);
  }
  return result;
}

function entry(view, [grade, kind, author, origin, snapshot, text, claim, knobs, why], seq) {
  const moment = words.duration(view.timeline.clock[seq] - view.timeline.start);
  return h(
    `li.entry.${kind}`,
    h("p.head", h(`span.grade.${grade}`, grade), h("strong", kind.replace("_", " ")), h("span.soft.when", { title: `Event ${seq}` }, moment)),
    claim && h("p.claim", claim),
    text && h("p.said", text),
    knobs && h("p.soft.knobs", { title: knobs }, knobs),
    origin > 0 && h("p.foot.soft", h("span", dot(origin), `Relayed from group ${origin}`)),
    why && h("p.soft", `The lead's reason: ${why}`),
    h("p.foot.soft", h("span", author), snapshot && snapshotLink(view, snapshot)),
  );
}
