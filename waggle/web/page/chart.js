// Draws the score against time, evaluations or dollars: the champion as steps, and every attempt as a point.
// Where the score is a time, it draws the speed-up over the baseline instead.

import { COLOURS, byId, dot, h, setText, show, sync } from "waggle/dom.js";
import { scoreScale, ticks } from "waggle/scales.js";
import * as words from "waggle/words.js";

const AXES = {
  time: { kind: "time", label: words.duration, of: (timeline, seq) => Math.max(timeline.clock[seq] - timeline.start, 0) },
  evaluations: { kind: "whole", label: words.compact, of: (timeline, seq) => timeline.get("counts", seq)[0] },
  dollars: { label: (usd) => `$${/\.\d$/.test(usd) ? usd.toFixed(2) : usd}`, of: (timeline, seq) => timeline.get("spent", seq)?.[0] ?? 0 },
};
const [TOP, RIGHT, BOTTOM, LANE] = [8, 12, 24, 16];
const REACH = 14;
const SPOKEN = 8;

const canvas = byId("chart");
const pen = canvas.getContext("2d");
const known = { scores: [], best: null, invalid: false, x: { time: [], evaluations: [], dollars: [] } };
let drawn, showing;

export function drawChart(view) {
  const { timeline, place, run, at, standing } = view;
  const offered = Object.keys(AXES).filter((name) => name !== "dollars" || run.budget);
  const name = offered.includes(place.axis) ? place.axis : "time";
  const make = (each) => h("button", { onclick: () => place.go({ axis: each }) }, words.capital(each));
  sync(byId("axes"), offered, String, make).forEach((button, index) => (button.ariaPressed = offered[index] === name));
  const [evaluations, submissions] = timeline.get("counts", at);
  setText(byId("work"), `${words.plural(evaluations, "evaluation")}, ${words.plural(submissions, "submission")}`);
  setText(byId("chart-title"), standing.baseline_time ? "Speed-up over the baseline" : "Score");
  show(byId("legend"), [run.directions.length, Boolean(standing.sealed_speed_up)], legend);

  const steps = timeline.count("champion", at);
  const axis = AXES[name];
  const here = name === "time" ? Math.max(view.now - timeline.start, 0) : axis.of(timeline, at);
  const end = Math.max(here, axis.of(timeline, timeline.length)) || 1;
  const moved = view.live ? name === "time" && Math.floor(here) : [at, timeline.length];
  const wanted = String([name, steps, timeline.count("attempt", at), moved, name === "time" || end, innerWidth, devicePixelRatio, view.dark, standing.sealed_speed_up]);
  if (wanted !== showing) plot(view, name, steps, here, end);
  showing = wanted;
}

function plot(view, name, steps, here, end) {
  const { timeline, run, at, standing } = view;
  const ratio = devicePixelRatio;
  [canvas.width, canvas.height] = [canvas.clientWidth * ratio, canvas.clientHeight * ratio];
  pen.scale(ratio, ratio);
  byId("chart-empty").hidden = steps > 0;
  canvas.ariaLabel = `${words.plural(timeline.count("attempt", at), "attempt")}, and ${words.plural(Math.max(steps - 1, 0), "step")} of the champion`;
  drawn = null;
  if (!steps) return;
  canvas.ariaLabel += `: ${timeline.series("champion").values.slice(Math.max(steps - SPOKEN, 0), steps).map((each) => words.level(each[1], standing)).join(", ")}`;

  const isSpeed = Boolean(standing.baseline_time);
  const goal = isSpeed ? "maximize" : run.goal;
  learn(timeline, goal, name);
  const axis = AXES[name];
  const champions = timeline.series("champion");
  const lastSealed = timeline.get("standing", timeline.length).sealed_speed_up;
  const scale = scoreScale([...champions.values.map((each) => each[1]), ...(lastSealed ? [lastSealed] : [])], known.scores, known.best, goal);
  byId("scale").hidden = !scale.isLog;
  const colours = palette();
  pen.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  const levels = scale.levels.map((value) => [value, words.score(value, false) + (isSpeed ? "×" : "")]);
  const left = Math.max(...levels.map(([, text]) => pen.measureText(text).width), known.invalid ? 40 : 0) + 12;
  const [right, foot] = [canvas.clientWidth - RIGHT, canvas.clientHeight - BOTTOM];
  const floor = foot - (known.invalid ? LANE : 0);
  const x = (value) => left + 4 + (value / end) * (right - left - 4);
  const y = (score) => (score == null ? foot - LANE / 3 : floor - Math.min(Math.max(scale.share(score), 0), 1) * (floor - TOP));

  pen.textBaseline = "middle";
  pen.textAlign = "right";
  pen.fillStyle = colours.soft;
  for (const [value, text] of levels) {
    line(colours.line, 1, [[left, Math.round(y(value)) + 0.5], [right, Math.round(y(value)) + 0.5]]);
    pen.fillText(text, left - 8, y(value));
  }
  if (known.invalid) pen.fillText("invalid", left - 8, y(null));
  pen.textAlign = "center";
  for (const value of ticks(0, end, Math.max((right - left) / 90, 2), axis.kind)) {
    const text = axis.label(value);
    pen.fillText(text, Math.min(x(value), canvas.clientWidth - pen.measureText(text).width / 2), foot + 15);
  }

  const baseline = y(champions.values[0][1]);
  line(colours.soft, 1, [[left, baseline], [right, baseline]], [3, 4]);
  const marks = drawAttempts(view, known.x[name], x, y, (score) => score != null && Math.abs(scale.share(score) - 0.5) > 0.5, colours);

  const corners = champions.seqs.slice(0, steps).map((seq, index) => [x(axis.of(timeline, seq)), y(champions.values[index][1])]);
  line(colours.ink, 2, corners.flatMap((corner, index) => [corner, [corners[index + 1]?.[0] ?? x(here), corner[1]]]));
  corners.forEach(([cornerX, cornerY], index) => {
    pen.beginPath();
    pen.arc(cornerX, cornerY, 4.5, 0, 7);
    pen.fillStyle = colours.honey;
    pen.fill();
    pen.lineWidth = 1.5;
    pen.stroke();
    const [number, score] = champions.values[index];
    const said = index || !isSpeed ? words.level(score, standing) : standing.baseline_time;
    marks.unshift([cornerX, cornerY, number, () => `${index ? "Champion" : "Baseline"}: ${said}`]);
  });
  if (standing.sealed_speed_up) {
    const [sealX, sealY] = [x(here), y(standing.sealed_speed_up)];
    line(colours.ink, 1.5, [[-6, 0], [0, -6], [6, 0], [0, 6], [-6, 0]].map(([across, down]) => [sealX + across, sealY + down]));
    pen.fillStyle = colours.good;
    pen.fill();
    marks.unshift([sealX, sealY, champions.values[steps - 1][0], () => `Sealed: ${words.factor(standing.sealed_speed_up)}`]);
  }
  if (at < timeline.length) line(colours.honey, 1, [[x(here), TOP], [x(here), foot]]);
  drawn = { view, marks };
}

/** Takes in the attempts that have arrived since the last drawing. */
function learn(timeline, goal, name) {
  const { seqs, values } = timeline.series("attempt");
  const better = goal === "maximize" ? Math.max : Math.min;
  for (const [, , score] of values.slice(known.scores.length)) {
    known.scores.push(score);
    if (score == null) known.invalid = true;
    else known.best = better(known.best ?? score, score);
  }
  for (const seq of seqs.slice(known.x[name].length)) known.x[name].push(AXES[name].of(timeline, seq));
}

/** Only the latest attempt in each small square is drawn, which keeps a long run quick. */
function drawAttempts({ timeline, at, standing }, xs, x, y, isOutside, colours) {
  const { values } = timeline.series("attempt");
  const count = timeline.count("attempt", at);
  const [radius, cell] = values.length > 20000 ? [1.6, 4] : values.length > 2000 ? [2, 3] : [3, 1];
  const columns = Math.ceil(canvas.clientWidth / cell);
  const taken = new Uint8Array(columns * Math.ceil(canvas.clientHeight / cell));
  const marks = [];
  pen.globalAlpha = 0.72;
  pen.lineWidth = 1.5;
  for (let index = count - 1; index >= 0; index--) {
    const [pointX, pointY] = [x(xs[index]), y(known.scores[index])];
    if (taken[Math.floor(pointY / cell) * columns + Math.floor(pointX / cell)]) continue;
    taken[Math.floor(pointY / cell) * columns + Math.floor(pointX / cell)] = 1;
    const [number, group, score, isVerdict] = values[index];
    pen.fillStyle = pen.strokeStyle = colours.groups[(group - 1) % COLOURS];
    pen.beginPath();
    if (score == null || isOutside(score)) pen.rect(pointX - 1, pointY - 3, 2, 6);
    else if (radius < 2 && !isVerdict) pen.rect(pointX - radius, pointY - radius, 2 * radius, 2 * radius);
    else pen.arc(pointX, pointY, radius + isVerdict, 0, 7);
    isVerdict ? pen.stroke() : pen.fill();
    marks.push([pointX, pointY, number, () => (score == null ? "Invalid" : `${isVerdict ? "Hidden" : "Dev"} cases: ${words.level(score, standing)}`)]);
  }
  pen.globalAlpha = 1;
  return marks;
}

function line(colour, width, points, dashes = []) {
  Object.assign(pen, { strokeStyle: colour, lineWidth: width, lineJoin: "round" });
  pen.setLineDash(dashes);
  pen.beginPath();
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
  pen.setLineDash([]);
}

/** A canvas cannot read the style sheet's variables, so they are read off hidden elements. */
const probes = ["ink", "soft", "line", "honey", "good", ...Array.from({ length: COLOURS }, (_, index) => `group-${index + 1}`)].map((name) => {
  const probe = canvas.appendChild(h("span"));
  probe.style.color = `var(--${name})`;
  return probe;
});

function palette() {
  const [ink, soft, line, honey, good, ...groups] = probes.map((probe) => getComputedStyle(probe).color);
  return { ink, soft, line, honey, good, groups };
}

function legend([groups, isSealed]) {
  const key = (mark, text) => h("span", mark, text);
  const named = Array.from({ length: Math.min(groups, COLOURS) }, (_, index) => key(dot(index + 1), `${index + 1}`));
  return h(
    "p.soft",
    key(h("span.dot.crowned"), "Champion"),
    isSealed && key(h("span.dot.sealed"), "Sealed"),
    key(h("span.dot.ring"), "Verdict, on hidden cases"),
    h("span.keys", `Evaluation, on dev cases, by group`, named, groups > COLOURS && "…"),
  );
}

function nearest({ offsetX, offsetY }) {
  let [found, least] = [null, REACH];
  for (const mark of drawn?.marks ?? []) {
    const distance = Math.hypot(mark[0] - offsetX, mark[1] - offsetY);
    if (distance < least) [found, least] = [mark, distance];
  }
  return found;
}

canvas.onpointermove = (event) => {
  const [tip, mark] = [byId("tip"), nearest(event)];
  tip.hidden = !mark;
  canvas.classList.toggle("pointing", Boolean(mark));
  if (!mark) return;
  const [markX, markY, number, text] = mark;
  const { name, agent } = drawn.view.timeline.snapshot(number);
  tip.replaceChildren(h("strong", text()), h("span.soft", [name.slice(0, 8), agent].filter(Boolean).join(" by ")));
  tip.style.left = `${Math.min(Math.max(markX - tip.offsetWidth / 2, 0), canvas.clientWidth - tip.offsetWidth)}px`;
  tip.style.top = `${markY + 14}px`;
};
canvas.onpointerleave = () => (byId("tip").hidden = true);
canvas.onclick = (event) => {
  const mark = nearest(event);
  if (mark) drawn.view.place.go({ snapshot: mark[2], agent: null });
};
