// Ties the page together. Every part draws from one `view`: the timeline, and the event to show.

import { drawChanges } from "waggle/changes.js";
import { drawChart } from "waggle/chart.js";
import { drawLeadAndReview } from "waggle/lead_and_review.js";
import { byId } from "waggle/dom.js";
import { drawFamily } from "waggle/family.js";
import { drawFlames } from "waggle/flames.js";
import { drawGroups } from "waggle/groups.js";
import { drawIdeas } from "waggle/ideas.js";
import { drawInspector } from "waggle/inspector.js";
import { drawNotices, drawTitle } from "waggle/notices.js";
import { drawOverview } from "waggle/overview.js";
import { openPlace } from "waggle/url_state.js";
import { drawMergeQueue, drawQueue } from "waggle/queue.js";
import { openSource } from "waggle/source.js";
import { drawSpending } from "waggle/spending.js";
import { Timeline } from "waggle/timeline.js";
import { drawPlayback } from "waggle/playback.js";

// The chart measures the page, which is cheapest before the other parts have changed it.
const PARTS = [drawChart, drawOverview, drawFamily, drawChanges, drawIdeas, drawFlames, drawLeadAndReview, drawMergeQueue, drawQueue, drawSpending, drawGroups, drawPlayback, drawInspector];

const [BEFORE_LOADED, WHILE_LOADING] = [1000, 2000];
let asked = false;
let showAgainAt = performance.now() + BEFORE_LOADED;

function redraw() {
  if (!asked) requestAnimationFrame(draw);
  asked = true;
}

const timeline = new Timeline();
const place = openPlace(redraw);
const source = openSource(timeline, redraw);

function draw() {
  asked = false;
  const { status } = source;
  const at = Math.min(place.at ?? Infinity, timeline.length);
  const run = timeline.get("run", at);
  const ready = Boolean(run) && status.loaded;
  const ended = ready && timeline.get("standing", timeline.length).state !== "running";
  const followed = ready && !ended && status.alive && status.connection === "open";
  const live = followed && !place.at;
  const now = live ? Math.max(Date.now() / 1000 + status.skew - run.opened, timeline.clock[at]) : timeline.clock[at];
  const view = { timeline, place, source, redraw, run, at, now, ready, ended, followed, live, dark: isDark() };
  view.standing = timeline.get("standing", at);

  // A long log is shown as far as it has come, though seldom, since drawing slows the reading down.
  const early = !ready && Boolean(run) && performance.now() > showAgainAt;
  if (ready || early) byId("views").hidden = false;
  byId("loading").classList.toggle("tall", byId("views").hidden);
  byId("transport").hidden = !ready;
  drawTitle(view);
  drawNotices(view);
  if (ready || early) for (const part of PARTS) part(view);
  if (early) showAgainAt = performance.now() + WHILE_LOADING;
}

const dark = matchMedia("(prefers-color-scheme: dark)");
const { style } = document.documentElement;
const isDark = () => (style.colorScheme ? style.colorScheme === "dark" : dark.matches);
byId("theme").onclick = () => {
  style.colorScheme = isDark() ? "light" : "dark";
  redraw();
};
dark.onchange = redraw;
addEventListener("resize", redraw);
setInterval(() => source.status.alive && redraw(), 1000);
redraw();
