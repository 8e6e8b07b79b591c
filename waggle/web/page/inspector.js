// Draws the dialog that shows one agent, or one snapshot with its results, its diff and the turns that led to it.

import { byId, dot, h, setText } from "waggle/dom.js";
import { agentLink, snapshotLink } from "waggle/links.js";
import { transcript } from "waggle/transcript.js";
import * as words from "waggle/words.js";

const dialog = byId("inspector");
let shown = "";

export function drawInspector(view) {
  const { timeline, place, at } = view;
  const exists = place.snapshot <= at && timeline.count("snapshot", place.snapshot) > timeline.count("snapshot", place.snapshot - 1);
  const agent = place.agent && timeline.get(`agent/${place.agent}`, at);
  // What is being read stays still, except that a snapshot is loaded again when it has a new result.
  const since = (key) => timeline.series(key).values.slice(timeline.count(key, place.snapshot), timeline.count(key, at));
  const results = exists && ["attempt", "undrawn"].flatMap(since).filter(([number]) => number === place.snapshot).length;
  const wanted = exists ? `${place.snapshot} ${results}` : agent ? place.agent : "";
  if (wanted === shown) return;
  shown = wanted;
  dialog.onclose = () => place.go({ snapshot: null, agent: null });
  if (!wanted) return dialog.close();
  setText(byId("inspector-title"), exists ? `Snapshot ${timeline.snapshot(place.snapshot).name}` : `Agent ${place.agent}`);
  byId("inspected").replaceChildren(...(exists ? ofSnapshot(view, place.snapshot) : ofAgent(view, place.agent, agent)));
  if (!dialog.open) dialog.showModal();
  byId("close").focus();
}

byId("close").onclick = () => dialog.close();
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

function ofSnapshot(view, number) {
  const { timeline, at, source } = view;
  const { parent, agent, group } = timeline.snapshot(number);
  if (!parent) return [h("p.soft", "The baseline: the task's editable files, as they were given.")];
  const [champions, rank] = [timeline.count("champion", at), timeline.series("champion").values.slice(0, timeline.count("champion", at)).findLastIndex(([each]) => each === number)];
  const moment = words.duration(timeline.clock[number] - timeline.start);
  const body = h("div", h("p.empty", "Loading…"));
  source.details(`snapshot/${number}`).then(({ problem, history, diffs }) => {
    if (problem) return body.replaceChildren(h("p.notice.warning", problem));
    const results = history.filter(([seq]) => seq <= at).map(([, grade, title, text]) =>
      h("li", h("p.head", h(`span.grade.${grade}`, grade), h("strong", title)), text && h("pre", text)),
    );
    body.replaceChildren(h("ul.history", results.length ? results : h("li.soft", "It has no result yet.")), ...changes(diffs));
  });
  return [
    h(
      "p.origin",
      rank > 0 && number !== 1 && h("span.pill.crown", rank === champions - 1 ? "Champion" : "Former champion"),
      h("span", "By ", dot(group), agentLink(view, agent), ` at ${moment}, from `, snapshotLink(view, parent)),
    ),
    body,
    h("h3", "How it came about"),
    transcript(view, agent, number),
  ];
}

function changes(diffs) {
  const files = h("div");
  const buttons = Object.keys(diffs).map((other) => h("button", { onclick: () => choose(other), value: other }, `From the ${other}`));
  function choose(other) {
    for (const button of buttons) button.ariaPressed = button.value === other;
    files.replaceChildren(...(diffs[other].length ? diffs[other].map(file) : [h("p.soft", "No file differs.")]));
  }
  choose(Object.keys(diffs)[0]);
  return [h("header.heading", h("h3", "Changes"), buttons.length > 1 && h(".choice", buttons)), files];
}

function file([path, note, rows]) {
  const line = ([sign, old, now, text]) =>
    h({ "+": "tr.added", "-": "tr.removed", "@": "tr.gap" }[sign] ?? "tr", h("td", old), h("td", now), h("td", sign === "@" ? "⋯" : sign), h("td", text));
  return h("figure.diff", h("figcaption", h("span.mono", path), h("span.soft", note)), h("table.mono", h("tbody", rows.map(line))));
}

function ofAgent(view, name, [group, doing, , detail]) {
  return [
    h("p.origin", group ? h("span", dot(group), `Group ${group}; ${doing}.`) : `${words.capital(doing)}.`),
    group ? h("p.soft", `Direction: ${view.timeline.get(`direction/${group}`, view.at) ?? view.run.directions[group - 1]}`) : "",
    detail ? h("p.notice.warning", detail) : "",
    h("h3", "Transcript"),
    transcript(view, name, view.at),
  ];
}
