// Draws a column for each group: its direction, its agents and what they are doing, and its board.

import { drawBoard, drawBoardControls } from "waggle/boards.js";
import { byId, dot, groupClass, h, setText, sync } from "waggle/dom.js";
import { agentLink } from "waggle/links.js";
import * as words from "waggle/words.js";

const LONG_WAIT = 300;

export function drawGroups(view) {
  const { timeline, at, run, standing } = view;
  drawBoardControls(view);
  const agents = Map.groupBy(timeline.under("agent/", at), ([, [group]]) => group);
  const numbers = run.directions.map((_, index) => index + 1);
  sync(byId("groups"), numbers, String, column).forEach((element, index) => {
    const group = index + 1;
    const best = timeline.get(`group/${group}`, at)?.[1] ?? standing.baseline_dev;
    setText(element.querySelector(".best"), best == null ? "" : `best ${words.level(best, standing)}`);
    const direction = element.querySelector("p.direction");
    setText(direction, (direction.title = timeline.get(`direction/${group}`, at) ?? run.directions[index]));
    drawAgents(view, element.querySelector(".agents"), agents.get(group) ?? []);
    drawBoard(view, element.querySelector(".board"), group);
  });
}

function column(group) {
  return h(
    `section.card.group.${groupClass(group)}`,
    { ariaLabel: `Group ${group}` },
    h("header", h("h3", dot(group), `Group ${group}`), h("span.soft.best", { title: "On the dev cases" })),
    h("p.direction.soft"),
    h("ul.agents"),
    h("ol.board", { tabIndex: 0, ariaLabel: `The board of group ${group}, newest first` }),
  );
}

function drawAgents(view, list, agents) {
  const rows = sync(list, agents, ([name]) => name, ([name]) => h("li", agentLink(view, name), h("span.doing"), h("span.soft")));
  agents.forEach(([, [, doing, since, detail]], index) => {
    const [row, seconds] = [rows[index], since == null ? 0 : view.now - since];
    setText(row.children[1], doing);
    setText(row.children[2], seconds >= 1 ? words.duration(seconds) : "");
    row.title = detail || doing;
    row.className = detail || seconds > LONG_WAIT ? "troubled" : since == null ? "idle" : "";
  });
}
