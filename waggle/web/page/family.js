// Draws the family tree: every champion and its ancestors, newest first, with the present champion's ancestry in gold.

import { byId, dot, h, svg, sync } from "waggle/dom.js";
import { snapshotLink } from "waggle/links.js";
import * as words from "waggle/words.js";

const [ROW, LANE] = [34, 14];
const MOST_LANES = 6;
const ALL_STEPS_UP_TO = 30;

let shown;

export function drawFamily(view) {
  const { timeline, at } = view;
  const champions = timeline.series("champion").values.slice(0, timeline.count("champion", at));
  if (shown === champions.length) return;
  shown = champions.length;
  const rows = layOut(relatives(timeline, champions));
  const width = LANE * Math.min(Math.max(...rows.map((row) => row.lanes), 1), MOST_LANES);
  const keyOf = (row) => JSON.stringify([row, width]);
  if (rows.length) sync(byId("family"), rows, keyOf, (row) => drawRow(view, row, width));
  else byId("family").replaceChildren(h("li.empty", "It begins with the verified baseline."));
}

/** Returns the nodes to draw. In a large family, ancestors with one child are only counted, unless champions. */
function relatives(timeline, champions) {
  const nodes = new Map();
  champions.toReversed().forEach(([champion, score, , , summary], age) => {
    let [number, child] = [champion, null];
    for (; number && !nodes.has(number); number = child.parent) {
      child = { ...timeline.snapshot(number), direct: age === 0, skipped: 0 };
      nodes.set(number, child);
    }
    if (number && child) nodes.get(number).fork = true;
    Object.assign(nodes.get(champion), { score, summary, reigns: champion === champions.at(-1)[0] });
  });
  const stays = (node) => nodes.size <= ALL_STEPS_UP_TO || node.fork || node.score != null;
  // The champion comes first, unless it has descendants here: a child must stand above its parent.
  const rank = (node) => (node.reigns && !node.fork ? Infinity : node.number);
  const staying = [...nodes.values()].filter(stays).sort((one, two) => rank(two) - rank(one));
  for (const node of staying) {
    for (; node.parent && !stays(nodes.get(node.parent)); node.skipped++) node.parent = nodes.get(node.parent).parent;
  }
  return staying;
}

/** Assigns lanes, each waiting for one parent. An edge is `[from, to, direct]`; null is the row's own node. */
function layOut(nodes) {
  const lanes = [];
  return nodes.map((node) => {
    const waiting = lanes.findIndex((each) => each?.parent === node.number);
    const lane = waiting >= 0 ? waiting : [...lanes, null].indexOf(null);
    const edges = [];
    lanes.forEach((each, index) => {
      if (each) edges.push([index, each.parent === node.number ? null : index, each.direct]);
      if (each?.parent === node.number) lanes[index] = null;
    });
    lanes[lane] = node.parent && { parent: node.parent, direct: node.direct };
    if (node.parent) edges.push([null, lane, node.direct]);
    return { ...node, lane, edges, lanes: lanes.length };
  });
}

function drawRow(view, row, width) {
  const x = (lane) => (Math.min(lane ?? row.lane, MOST_LANES - 1) + 0.5) * LANE;
  const paths = row.edges
    .toSorted((one, two) => one[2] - two[2])
    .map(([from, to, direct]) => {
      const [top, bottom] = [from == null ? ROW / 2 : 0, to == null ? ROW / 2 : ROW];
      return svg("path", { d: `M${x(from)} ${top} Q${x(from)} ${bottom} ${x(to)} ${bottom}`, class: direct ? "direct" : "" });
    });
  const by = (row.agent ?? "baseline") + (row.skipped ? `, after ${words.plural(row.skipped, "step")}` : "");
  const crowned = row.score != null;
  const node = svg("circle", { cx: x(null), cy: ROW / 2, r: crowned ? 4.5 : 3, class: crowned ? "crowned" : "" });
  return h(
    row.reigns ? "li.reigns" : "li",
    svg("svg", { width, height: ROW, "aria-hidden": "true" }, ...paths, node),
    snapshotLink(view, row.number),
    row.summary
      ? h("span.summary", { title: `${row.summary}\nBy ${by}` }, row.group && dot(row.group), row.summary)
      : h("span.soft.by", row.group && dot(row.group), by),
    crowned && h("span.score", words.level(row.score, view.standing)),
  );
}
