// Shows the jobs that verifiers are working on, and the submissions in the merge queue.

import { byId, dot, h, setText, sync } from "waggle/dom.js";
import { snapshotLink } from "waggle/links.js";
import * as words from "waggle/words.js";

export function drawQueue(view) {
  const { timeline, at, now, standing } = view;
  const [busy, evaluations, verdicts, running, waiting] = timeline.get("queue", at) ?? [0, 0, 0, [], []];
  byId("queue-card").hidden = Boolean(standing.result);
  setText(byId("queue-size"), `${busy} running, ${words.count(evaluations + verdicts)} waiting`);
  const jobs = [...running, ...waiting];
  const rows = sync(byId("queue"), jobs.length ? jobs : [0], String, (job) => {
    if (!job) return h("li.empty", "No job is open.");
    const [kind, number] = timeline.get("job", job);
    const { agent, group } = timeline.snapshot(number);
    return h("li", h("strong", words.capital(kind)), snapshotLink(view, number), h("span.soft", group && dot(group), agent), h("span.soft.age"));
  });
  jobs.forEach((job, index) => {
    rows[index].classList.toggle("running", index < running.length);
    setText(rows[index].lastChild, `${index < running.length ? "running" : "waiting"}, ${words.duration(now - timeline.clock[job])} old`);
  });
}

export function drawMergeQueue(view) {
  const [outcomes, underWay, changes] = view.timeline.get("merge_queue", view.at) ?? ["", [], []];
  byId("merge-card").hidden = !outcomes && !underWay.length;
  setText(byId("outcomes"), outcomes);
  setText(byId("under-way"), underWay.map(words.capital).join("\n"));
  byId("under-way").hidden = !underWay.length;
  sync(byId("merge-queue"), changes.length ? changes : [null], JSON.stringify, (change) => {
    if (!change) return h("li.empty", "No submission waits.");
    const [number, agent, stage, estimate] = change;
    const author = h("span.soft", dot(view.timeline.snapshot(number).group), agent);
    return h(stage === "in a verdict" ? "li.running" : "li", snapshotLink(view, number), author, h("span", estimate), h("span.soft.age", stage));
  });
}
