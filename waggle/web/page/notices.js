// Shows the title, the run's state, and whatever needs attention.

import { byId, h, setText, sync } from "waggle/dom.js";
import { capital, count, duration } from "waggle/words.js";

export function drawTitle(view) {
  const { run, timeline, source, ready } = view;
  if (run) {
    setText(byId("task"), run.task);
    setText(byId("about"), `${capital(run.goal)} ${run.metric} · ${run.swarm} · run ${run.id}`);
    document.title = `${run.task} · Waggle`;
  }
  byId("loading").hidden = ready || Boolean(source.status.problem);
  setText(byId("loading"), timeline.length ? `Reading the run: ${count(timeline.length)} events…` : "Waiting for the run…");
  const state = stateOf(view);
  setText(byId("state"), state);
  byId("state").className = `pill ${state.toLowerCase()}`;
}

function stateOf({ ready, live, ended, at, timeline, standing, source, followed }) {
  if (!ended && ["lost", "refused"].includes(source.status.connection)) return "Offline";
  if (!ready) return "Loading";
  if (live) return standing.because ? "Stopping" : "Live";
  if (at < timeline.length || followed) return "Replay";
  return ended ? capital(standing.state) : "Unfinished";
}

export function drawNotices(view) {
  const elements = sync(byId("notices"), notices(view).filter(Boolean), ([kind, text]) => kind + text, ([kind, text]) =>
    h(`p.notice.${kind}`, text, h("span", { ariaHidden: "true" })),
  );
  // Only this part changes every second, so it is hidden from screen readers.
  for (const element of elements.filter((each) => each.matches(".quiet"))) {
    setText(element.lastChild, ` Nothing new for ${duration(view.now - view.timeline.clock[view.at])}.`);
  }
}

function notices({ source, ready, ended, live, standing, timeline, at, now, run }) {
  const { connection, problem, alive } = source.status;
  const unfinished = ready && !ended && !alive && !problem;
  return [
    problem && ["bad", problem],
    !ended && connection === "lost" && ["bad", "The connection is lost. Trying again…"],
    !ended && connection === "refused" && ["bad", "The server refuses this page. Open the URL that waggle printed last."],
    unfinished && connection === "none" && ["warning", "This report was made before the run had finished."],
    unfinished && connection !== "none" && ["warning", "No process is writing this run: it was killed, or this is a copy."],
    live && (timeline.get("absent", at) || now - timeline.clock[at] > run.quiet) && ["quiet", `${capital(timeline.get("awaited", at))}.`],
    ready && standing.error && ["bad", capital(standing.error)],
    ...(ready ? [...new Set(standing.troubles)].map((trouble) => ["warning", capital(trouble)]) : []),
  ];
}
