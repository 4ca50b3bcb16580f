// Shorthand for the page's elements, and for the numbers in them.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Leaves unchanged text alone, so that it stays selected, and a screen reader does not read it out again. */
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

/** Fills `parent` with `build()` only if `key` is new, so that what has the focus or is being clicked stays. */
export function rebuild(parent, key, build) {
  if (parent.dataset.key === String(key)) return;
  parent.dataset.key = key;
  parent.replaceChildren(...build());
}

export const tuple = (values) => `(${values.join(", ")})`;
export const count = (number) => number.toLocaleString("en");

export function short(number) {
  if (!Number.isFinite(number)) return String(number);
  const size = Math.abs(number);
  return size !== 0 && (size < 0.001 || size >= 1000) ? number.toExponential(0) : String(Number(number.toPrecision(3)));
}
