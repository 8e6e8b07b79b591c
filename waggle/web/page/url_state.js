// Keeps what the viewer has chosen in the URL, after the #, so that any view can be shared.

const KEYS = ["at", "axis", "filter", "search", "snapshot", "agent"];
const SAVE_AFTER = 120; // Browsers refuse to change the URL at every frame.

export function openPlace(changed) {
  let saving;
  const place = {
    /** Applies the changes, and redraws. A value of null removes the key. */
    go(changes) {
      Object.assign(place, changes);
      saving ??= setTimeout(save, SAVE_AFTER);
      changed();
    },
  };

  function load() {
    const written = new URLSearchParams(location.hash.slice(1));
    for (const key of KEYS) place[key] = written.get(key) || null;
    for (const key of ["at", "snapshot"]) place[key] = /^[1-9]\d*$/.test(place[key]) ? Number(place[key]) : null;
  }

  function save() {
    saving = undefined;
    const chosen = KEYS.filter((key) => place[key]).map((key) => [key, place[key]]);
    history.replaceState(null, "", location.href.split("#")[0] + (chosen.length ? `#${new URLSearchParams(chosen)}` : ""));
  }

  addEventListener("hashchange", () => changed(load()));
  load();
  return place;
}
