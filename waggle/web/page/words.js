// Formats numbers for people to read.

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (number) => whole.format(number);
export const compact = (number) => short.format(number);
export const plural = (number, word) => `${count(number)} ${word}${number === 1 ? "" : "s"}`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

export function score(value, noisy) {
  if (value == null) return "none";
  const rounded = Number(value.toPrecision(noisy ? 4 : 7));
  const size = Math.abs(rounded);
  if (size && (size >= 1e12 || size < 1e-5)) return rounded.toExponential();
  return size < 1e4 ? String(rounded) : whole.format(rounded);
}

export const factor = (value) => `${value >= 100 ? count(Math.round(value)) : value.toFixed(value >= 10 ? 1 : Math.abs(value - 1) < 0.02 && value !== 1 ? 3 : 2)}×`;

/** Formats a snapshot's level on the chart. Where the score is a time, that is its speed-up over the baseline. */
export const level = (value, standing) => (standing.baseline_time ? factor(value) : score(value, standing.noisy));

export function dollars(amount) {
  if (amount == null) return "unknown";
  const size = Math.abs(amount);
  return `${amount < 0 ? "-" : ""}$${size.toFixed(size > 0 && size < 0.1 ? 4 : 2)}`;
}

export function duration(seconds) {
  const all = Math.max(Math.round(seconds), 0);
  const parts = all < 3600 ? [[all / 60, "m"], [all % 60, "s"]] : [[all / 3600, "h"], [(all / 60) % 60, "m"]];
  const said = parts.filter(([number]) => number >= 1).map(([number, unit]) => Math.floor(number) + unit);
  return said.join(" ") || "0s";
}
