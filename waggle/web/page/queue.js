// The jobs that verifiers are at work on, and the first of those that wait.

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
