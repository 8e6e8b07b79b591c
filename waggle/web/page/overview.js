// Draws the four summary tiles, the account, and the result of a finished run.

import { byId, h, setText, show, table } from "waggle/dom.js";
import * as words from "waggle/words.js";

const tiles = ["champion", "gain", "spent", "time"].map((id) => {
  const parts = { title: h("h2"), value: h("p.value"), meter: h("progress", { ariaHidden: "true" }), detail: h("p.soft") };
  byId("tiles").append(h(".card.tile", { id }, Object.values(parts)));
  return parts;
});

export function drawOverview(view) {
  [champion, lastGain, spent, time].forEach((tell, index) => {
    const { title, value, detail, share } = tell(view);
    const tile = tiles[index];
    setText(tile.title, title);
    setText(tile.value, value);
    setText(tile.detail, detail);
    tile.meter.hidden = share == null;
    tile.meter.value = share || 0;
  });
  const { result, held_out, sandbox, account } = view.standing;
  byId("account").hidden = !account.length;
  show(byId("account"), account, () => h("div", account.map((line) => h("p", line))));
  byId("result-card").hidden = !result;
  if (result) {
    const note = h("p.soft", `${held_out} Sandbox: ${sandbox}.`);
    show(byId("result"), result, () => h(".result", h(".scrolls", table(["Cases", "Baseline", "Champion", "Gain"], result)), note));
  }
}

function champion({ timeline, at, standing }) {
  const [, score, agent] = timeline.get("champion", at) ?? [];
  if (score == null) return { title: "Champion", value: "–", detail: "The baseline is being verified" };
  const unbeaten = !agent && "The baseline: nothing is proved better";
  const [, baseline, sealed, gain] = standing.result?.at(-1) ?? [];
  if (standing.baseline_time && unbeaten) return { title: "Champion", value: sealed ?? standing.baseline_time, detail: unbeaten };
  if (standing.sealed_speed_up) return { title: "Speed-up, sealed", value: words.factor(standing.sealed_speed_up), detail: `${baseline} → ${sealed}; ${standing.interval}` };
  if (sealed) return { title: "Champion, sealed", value: sealed, detail: unbeaten || `${gain} from ${baseline}`.trim() };
  if (standing.baseline_time) return { title: "Speed-up", value: words.factor(score), detail: `From ${standing.baseline_time}; ${standing.interval}, until sealed` };
  return { title: "Champion", value: words.score(score, standing.noisy), detail: unbeaten || standing.gain || `by ${agent}` };
}

function lastGain({ timeline, at, now, standing }) {
  const [evaluations, , promotions] = timeline.get("counts", at);
  if (!promotions) return { title: "Last gain", value: "None", detail: `in ${words.plural(evaluations, "evaluation")}` };
  const since = evaluations - timeline.get("champion", at)[3];
  const then = timeline.clock[timeline.series("champion").seqs[timeline.count("champion", at) - 1]];
  return {
    title: "Last gain",
    value: standing.state === "running" ? `${words.duration(now - then)} ago` : `at ${words.duration(then - timeline.start)}`,
    detail: `${words.plural(promotions, "promotion")}; ${words.plural(since, "evaluation")} since`,
  };
}

function spent({ timeline, at, run, standing }) {
  if (timeline.get("outsiders", at)) {
    const own = timeline.get("spent", at)?.[0];
    return { title: "Spent", value: "Unknown", detail: `Outside agents pay their own way${own ? `; ours cost ${words.dollars(own)}` : ""}` };
  }
  if (!run.model && !timeline.get("spent", at)) return { title: "Spent", value: "$0", detail: "Tuners ask no model" };
  const [usd, requests, estimated] = timeline.get("spent", at) ?? [run.budget ? 0 : null, 0];
  if (usd == null) return { title: "Spent", value: "Unknown", detail: `The model has no price; ${words.plural(requests, "request")}` };
  return {
    title: run.budget ? `Spent of ${words.dollars(run.budget)}` : "Spent",
    value: (estimated ? "≈ " : "") + words.dollars(usd),
    detail: words.plural(requests, "request"),
    share: run.budget && usd / run.budget,
  };
}

function time({ timeline, at, now, run, standing }) {
  const elapsed = timeline.get("started", at) ? now - timeline.start - run.uncounted : 0;
  const [expected, latest] = (timeline.get("end", at) ?? []).map((end) => end && words.duration(end - now));
  const ends = standing.state === "running" && latest ? `; ends in about ${expected}, at most ${latest}` : "";
  if (standing.because) {
    const title = standing.state === "running" ? "Stopping after" : "Ran for";
    return { title, value: words.duration(elapsed), detail: `Stopped because ${standing.because}${ends}` };
  }
  const left = run.max_evaluations && Math.max(run.max_evaluations - timeline.get("counts", at)[0], 0);
  const detail = `of ${words.duration(run.time)}${run.max_evaluations ? `, or ${words.plural(left, "more evaluation")}` : ""}${ends}`;
  return { title: "Time left", value: words.duration(run.time - elapsed), detail, share: elapsed / run.time };
}
