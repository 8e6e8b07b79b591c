// Shows an agent's turns up to some event. Each is loaded when it is opened.

import { h } from "waggle/dom.js";
import { tokensIn } from "waggle/spending.js";
import * as words from "waggle/words.js";

const PAGE = 12;
const FOLD_ABOVE = 1200;

export function transcript(view, agent, until) {
  const { seqs, values } = view.timeline.series(`turn/${agent}`);
  const last = view.timeline.count(`turn/${agent}`, until);
  const member = /^g\d+-a/.test(agent);
  if (member && view.run.tuners) return h("p.soft", `${agent} is a tuner: it chose values for the knobs, and asked no model.`);
  if (!last) return h("p.soft", (member && view.run.model) || agent === "lead" ? "Its model has not answered yet." : `${agent} asks no model of ours.`);
  let first = last;
  const turns = h("div");
  const earlier = h("button", { onclick: () => showMore(10 * PAGE) }, "Show earlier turns");
  function showMore(count) {
    for (const end = Math.max(first - count, 0); first > end; first--) {
      turns.prepend(turn(view, first, seqs[first - 1], values[first - 1]));
    }
    earlier.hidden = !first;
  }
  showMore(PAGE);
  turns.lastChild.open = true;
  return h(".transcript", earlier, turns);
}

function turn({ source }, number, seq, [purpose, tokens, usd, calls, error, cutBy]) {
  const did = error ? "failed" : cutBy ? `cut by the rule ${cutBy}` : calls.join(", ");
  const what = purpose === "agent" ? did || "no tool call" : [purpose, did].filter(Boolean).join(": ");
  const bill = `${words.compact(tokensIn(tokens))} in, ${words.compact(tokens.output)} out${usd == null ? "" : `, ${words.dollars(usd)}`}`;
  const body = h(".messages");
  async function ontoggle() {
    if (body.firstChild) return;
    const { problem, kept, sent, reply } = error ? { problem: error } : await source.details(`turn/${seq}`);
    if (problem) return body.replaceChildren(h("p.notice.warning", problem));
    // After a plain turn, the first new message is only the previous answer again.
    const news = kept && sent[0]?.type === "reply" ? sent.slice(1) : sent;
    const again = kept + sent.length - news.length;
    body.replaceChildren(again ? h("p.soft", `Sent after ${words.plural(again, "earlier message")}:`) : "", ...news.flatMap((item) => message(item, "sent")), ...message(reply, "answer"));
  }
  return h("details.turn", { ontoggle }, h("summary", h("strong", `Turn ${number}`), h("span", what), h("span.soft", bill)), body);
}

function message({ type, text, call, calls = [], thinking }, side) {
  const title = { system: "System prompt", user: "Told", result: `Result of ${call?.name}`, reply: "Said" }[type];
  const parts = [["Thought", thinking], [title, text], ...calls.map((each) => [`Called ${each.name}`, readable(each.arguments)])];
  return parts.filter(([, content]) => content).map(([label, content]) =>
    h(`details.message.${side}`, { open: side === "answer" || content.length <= FOLD_ABOVE }, h("summary.soft", label), h("pre", content)),
  );
}

/** Formats a tool call's arguments for reading. In their raw JSON, a file's content would be one long line. */
function readable(text) {
  try {
    const lines = Object.entries(JSON.parse(text)).map(([name, value]) => {
      const shown = typeof value === "string" ? value : JSON.stringify(value, null, 2);
      return `${name}:${shown.includes("\n") ? "\n" : " "}${shown}`;
    });
    return lines.join("\n") || text;
  } catch {
    return text;
  }
}
