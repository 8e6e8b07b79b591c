// Builds and updates elements. Text only ever becomes text nodes, and the page's policy forbids any other way.

export const byId = (id) => document.getElementById(id);

/** Builds an element, as in `h("p.soft", {title: "x"}, "text", child)`. A child that is null or false is left out. */
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (tag === "button") element.type = "button";
  if (children[0]?.constructor === Object) Object.assign(element, children.shift());
  element.append(...children.flat().filter((child) => child != null && child !== false));
  return element;
}

export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

const keys = new WeakMap();

/** Makes `parent` show `items`. An element whose key stays is kept, and with it the focus and the selection. */
export function sync(parent, items, keyOf, make) {
  const wanted = items.map(keyOf);
  const staying = new Set(wanted);
  const kept = new Map();
  for (const child of [...parent.children]) {
    if (staying.has(keys.get(child))) kept.set(keys.get(child), child);
    else child.remove();
  }
  return items.map((item, index) => {
    const element = kept.get(wanted[index]) ?? make(item);
    keys.set(element, wanted[index]);
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
    return element;
  });
}

/** Builds the one child of `parent` again only if `data` has changed. */
export const show = (parent, data, make) => sync(parent, [data], (each) => JSON.stringify(each), make)[0];

export function table(titles, rows) {
  const head = h("tr", titles.map((title) => h("th", { scope: "col" }, title)));
  return h("table", h("thead", head), h("tbody", rows.map((row) => h("tr", row.map((cell) => h("td", cell))))));
}

export const COLOURS = 8;
export const groupClass = (group) => `group-${((group - 1) % COLOURS) + 1}`;
export const dot = (group) => h(`span.dot.${groupClass(group)}`);
