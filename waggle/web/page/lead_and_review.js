// Shows the lead's latest assessment, and the review of the champion.

import { byId, h, show } from "waggle/dom.js";
import { agentLink, snapshotLink } from "waggle/links.js";
import * as words from "waggle/words.js";

export function drawLeadAndReview(view) {
  const { timeline, at } = view;
  const [lead, led, review] = ["agent/lead", "lead", "review"].map((key) => timeline.get(key, at));
  byId("lead-card").hidden = !lead;
  byId("review-card").hidden = !review;
  if (lead) show(byId("lead"), [lead[1], lead[3], led], () => ofLead(view, lead, led ?? []));
  if (review) show(byId("review"), review, () => ofReview(view, review));
}

function ofLead(view, [, doing, , detail], [assessment, error]) {
  const trouble = detail || error;
  return h(
    "div",
    h("p.soft", agentLink(view, "lead"), `: ${doing}`),
    trouble ? h("p.notice.warning", `The rules go on without it: ${trouble}`) : h("p", assessment ?? "It has not opened the run yet."),
  );
}

function ofReview(view, [snapshot, advice, findings, failures]) {
  const finding = ({ priority, confidence, reviewer, path, text }) =>
    h("li", h("p.head", h("strong", priority), h("span.soft", `${Math.round(100 * confidence)}% sure, on ${reviewer} ${path && `in ${path}`}`)), h("p", text));
  return h(
    "div",
    h("p", h("strong", `${words.capital(advice)}. `), "This ", agentLink(view, "review"), " of ", snapshotLink(view, snapshot), " is a model's advice, not a verdict."),
    Object.entries(failures).map(([name, why]) => h("p.notice.warning", `The reviewer of ${name} failed: ${why}`)),
    h("ul.history", findings.map(finding)),
  );
}
