// Computes the ranges and ticks of the chart. It does not touch the page.

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, 86400];
const SAMPLE = 1000;

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

/** Returns up to about `most` round values between `low` and `high`. `kind` is "time", "whole" or anything else. */
export function ticks(low, high, most, kind) {
  const least = Math.max((high - low) / most, kind === "whole" ? 1 : 0);
  const step = (kind === "time" && TIME_STEPS.find((each) => each >= least)) || roundStep(least);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 2 * most) || 0;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

/** Returns a range from the best score to where most attempts lie, so that a few terrible ones flatten nothing. */
export function scoreRange(champions, attempts, best, goal) {
  const sign = goal === "maximize" ? 1 : -1;
  const stride = Math.ceil(attempts.length / SAMPLE);
  const sample = [];
  for (let index = 0; index < attempts.length; index += stride) {
    if (attempts[index] != null) sample.push(sign * attempts[index]);
  }
  sample.sort((one, two) => one - two);
  const needed = [...champions, best ?? champions[0]].map((score) => sign * score);
  const [top, floor] = [Math.max(...needed), Math.min(...needed)];
  const usual = sample[Math.floor(sample.length * 0.1)] ?? floor;
  const bottom = Math.min(floor, top > floor ? Math.max(usual, floor - (top - floor) / 2) : usual);
  const margin = (top - bottom) * 0.07 || Math.abs(top) * 0.05 || 1;
  return [sign * (bottom - margin), sign * (top + margin)].sort((one, two) => one - two);
}
