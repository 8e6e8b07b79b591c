// Draws the playback controls: the slider, and play and pause.

import { byId, h, setText } from "waggle/dom.js";
import { upTo } from "waggle/timeline.js";
import * as words from "waggle/words.js";

const SPEEDS = [1, 2, 5, 10, 30, 100, 300, 1000, 10000];
const WHOLE_RUN = 30; // Playing the whole run takes at most this many seconds, unless a speed is chosen.

const [play, speed, position, latest] = ["play", "speed", "position", "latest"].map(byId);
speed.append(...SPEEDS.map((value) => h("option", { value }, `${words.count(value)}×`)));

let chosenSpeed = false;
/** During playback, this holds the run's clock and the browser's time when that was set. */
let playing = null;

export function drawPlayback({ timeline, place, at, followed }) {
  const { clock, length } = timeline;
  const jump = (seq) => {
    playing = null;
    place.go({ at: seq < length ? seq : null });
  };
  position.oninput = () => jump(position.valueAsNumber);
  latest.onclick = () => jump(length);
  speed.onchange = () => (chosenSpeed = true);
  play.onclick = () => {
    const from = playing || at < length || followed ? at : 1;
    const pausing = playing || !(place.at || !followed);
    playing = pausing ? null : { clock: clock[from], real: performance.now() };
    place.go({ at: from });
  };

  if (!chosenSpeed && !playing) speed.value = SPEEDS.find((each) => clock[length] / each <= WHOLE_RUN) ?? SPEEDS.at(-1);
  if (playing) {
    const real = performance.now();
    playing = { clock: playing.clock + ((real - playing.real) / 1000) * speed.value, real };
    const next = Math.max(upTo(clock, playing.clock) - 1, at);
    next < length ? place.go({ at: next }) : jump(length);
  }

  const moment = `${words.duration(clock[at] - timeline.start)} · event ${words.count(at)} of ${words.count(length)}`;
  Object.assign(position, { max: length, value: at, ariaValueText: moment });
  position.style.setProperty("--played", `${(100 * (at - 1)) / (length - 1 || 1)}%`);
  setText(byId("moment"), moment);
  setText(play, playing || (followed && !place.at) ? "Pause" : "Play");
  setText(latest, followed ? "Live" : "End");
  latest.ariaPressed = !place.at;
}
