// The part of dashboard.py that runs in the page.

const control = (id) => document.getElementById(id);

/** A task that is queued during a frame runs after that frame has been painted. */
const painted = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));

window.paints = [];
window.recordPaints = () => {
  const note = () => {
    const shown = control("position").valueAsNumber;
    setTimeout(() => paints.push([shown, Date.now()]));
  };
  new MutationObserver(note).observe(control("moment"), { childList: true });
  note();
};

window.timeActions = async () => {
  const enter = (id, value) => {
    control(id).value = value;
    control(id).dispatchEvent(new Event("input"));
  };
  const actions = {
    slider: (step) => enter("position", Math.ceil(control("position").max * (1 - ((step * 7) % 30) / 30))),
    axis: (step) => control("axes").children[(step + 1) % 2].click(),
    search: (step) => enter("search", `WINDOW=${step + 100}`),
  };
  const times = {};
  for (const [name, act] of Object.entries(actions)) {
    times[name] = [];
    control("latest").click();
    await painted();
    for (let step = 0; step < 30; step++) {
      const began = performance.now();
      act(step);
      await painted();
      times[name].push(performance.now() - began);
    }
  }
  return times;
};
