// Builds the buttons that open a snapshot or an agent in the inspector.

import { h } from "waggle/dom.js";

export function snapshotLink({ timeline, place }, number) {
  const { name } = timeline.snapshot(number);
  const onclick = () => place.go({ snapshot: number, agent: null });
  return h("button.link.mono", { onclick, ariaLabel: `Snapshot ${name}` }, name.slice(0, 8));
}

export const agentLink = ({ place }, name) => h("button.link", { onclick: () => place.go({ agent: name, snapshot: null }) }, name);
