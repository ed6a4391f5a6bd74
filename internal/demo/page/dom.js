// Helpers that build and replace elements. A string always becomes text, and never HTML.

/** @typedef {Node | string | false} Child A child that is false is left out, so a child can be conditional. */

/**
 * @param {string} tag
 * @param {Record<string, string | ((event: MouseEvent) => void)>} attributes A function listens to the event of that name.
 * @param {Child[]} children
 */
export function h(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'string') element.setAttribute(name, value);
    else element.addEventListener(name, /** @type {EventListener} */ (value));
  }
  for (const child of children) {
    if (child !== false) element.append(child);
  }
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no #${id}.`);
  return element;
}

/**
 * Replaces an element's children. A click is lost if its button is replaced during the click, so this
 * does nothing when the children are the same. The focus moves to the new element with the same id.
 * @param {string} id
 * @param {Child[]} children
 */
export function fill(id, ...children) {
  const parent = byId(id);
  const next = Array.from(h('div', {}, ...children).childNodes);
  if (next.length === parent.childNodes.length && next.every((node, i) => node.isEqualNode(parent.childNodes[i]))) return;

  const focused = document.activeElement;
  parent.replaceChildren(...next);
  const replacement = focused && !focused.isConnected && document.getElementById(focused.id);
  if (replacement) replacement.focus({ preventScroll: true });
}

/** A tone is a kind of result. Each tone has a mark, so that colour is not the only sign of it. */
export const MARKS = { good: '✓', safe: '≈', bad: '✕', unknown: '?', key: '↺', business: '■', plain: '–' };

/** @typedef {keyof typeof MARKS} Tone */

/** @type {(tone: Tone, text: string) => HTMLElement} */
export const badge = (tone, text) =>
  h('span', { class: `badge ${tone}` }, h('span', { 'aria-hidden': 'true' }, MARKS[tone]), text);

/** @type {(n: number) => string} */
export const points = (n) => n.toLocaleString('en');

/** @type {(n: number) => string} */
export const signed = (n) => (n < 0 ? '−' : '+') + points(Math.abs(n));

/** @type {(n: number, noun: string) => string} */
export const count = (n, noun) => `${n} ${noun}${n === 1 ? '' : 's'}`;
