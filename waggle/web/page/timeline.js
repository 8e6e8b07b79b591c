// Holds the frames that waggle/web/timeline.py makes, and looks up what was true after any event.

const NOTHING = { seqs: [], values: [] };

/** Counts how many of the ascending numbers are at most `limit`. */
export function upTo(numbers, limit) {
  let [low, high] = [0, numbers.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

export class Timeline {
  /** Holds the seconds since the run was opened, for each event. Events are numbered from 1. */
  clock = [0];
  #series = new Map();

  get length() {
    return this.clock.length - 1;
  }

  /** Adds frames, skipping those that come again after a reconnection. `first` is the number of the first. */
  add(first, frames) {
    for (const frame of frames.slice(this.length + 1 - first)) {
      const seq = this.clock.push(frame[0]) - 1;
      for (let index = 1; index < frame.length; index += 2) {
        if (!this.#series.has(frame[index])) this.#series.set(frame[index], { seqs: [], values: [] });
        const series = this.#series.get(frame[index]);
        series.seqs.push(seq);
        series.values.push(frame[index + 1]);
      }
    }
  }

  series(key) {
    return this.#series.get(key) ?? NOTHING;
  }

  count(key, at) {
    return upTo(this.series(key).seqs, at);
  }

  get(key, at) {
    return this.series(key).values[this.count(key, at) - 1];
  }

  /** Returns `[the rest of the key, its value]` for each key with this prefix that has a value after event `at`. */
  under(prefix, at) {
    const keys = [...this.#series.keys()].filter((key) => key.startsWith(prefix));
    return keys.map((key) => [key.slice(prefix.length), this.get(key, at)]).filter(([, value]) => value !== undefined);
  }

  /** Returns how many seconds after the run was opened its clock began, or 0 if it has not begun. */
  get start() {
    return this.clock[this.series("started").seqs[0]] ?? 0;
  }

  snapshot(number) {
    const [name, parent, agent] = this.get("snapshot", number);
    return { number, name, parent, agent, group: agent && this.get(`agent/${agent}`, number)?.[0] };
  }
}
