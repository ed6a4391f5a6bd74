// Draws the dialog that looks inside a request. Each copy has a lane: a column with the statements that it sent.

import { byId, fill, h } from './dom.js';

/**
 * @typedef {import('./dom.js').Child} Child
 * @typedef {{copy: number, label: string, sql: string, result?: string}} Statement Copy 0 is another connection.
 * @typedef {{caller: string, key: string, state: string, status?: number, expired: boolean}} KeyRow
 * @typedef {{name: string, key?: string, response?: string, tone: import('./dom.js').Tone, lane?: number}} Copy
 *   If lane is set, this copy is drawn in the lane of the copy with that number.
 */

/** A note is shown under the lanes if a statement in them has its label. */
const NOTES = {
  'BEGIN': 'Everything between BEGIN and COMMIT is one transaction. Other connections see all of its writes, or none of them.',
  'claim the key': 'To claim the key, a copy takes the key’s lock and writes the key’s row. This is an advisory lock: a lock on a number. ' +
    'It ends with the transaction. If another copy has the lock, this copy does not wait for it.',
  'forbid an early commit': 'A few safeguards appear only when you switch on “SQL”. They set time limits, set a savepoint, ' +
    'and prevent a COMMIT before the response is saved.',
  'undo the work, keep the key': 'The shop sets a savepoint just after it claims the key. A savepoint is a mark inside a transaction. ' +
    'After a refusal, the shop undoes everything since that mark.',
  'record the attempt': 'The shop records each attempt before it calls. After a crash, it then knows that the supplier may have got the request.',
  'commit the key as processing': 'A lease would free a key that is stuck: after a set time, a resend may take over the key. ' +
    'But the first copy may have committed its order, or may only be slow. The key’s row does not say, so that resend may charge twice.',
};

const dialog = /** @type {HTMLDialogElement} */ (byId('cell'));
let opener = '';

byId('close-cell').addEventListener('click', () => dialog.close());
byId('show-sql').addEventListener('change', () => dialog.classList.toggle('with-sql'));
dialog.addEventListener('close', () => {
  if (dialog.open) return; // This event came late, and another view has been opened since then.
  history.replaceState(null, '', location.pathname);
  // The button that opened the view may have been redrawn meanwhile.
  const button = document.getElementById(opener);
  if (button) button.focus();
});

/**
 * @param {string} buttonId
 * @param {Child[]} title
 * @returns {(...body: Child[]) => boolean} Draws the body. It returns false if this view has been closed.
 */
export function openView(buttonId, ...title) {
  opener = buttonId;
  fill('cell-title', ...title);
  fill('cell-body');
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  return (...body) => {
    const current = dialog.open && opener === buttonId;
    if (current) fill('cell-body', ...body);
    return current;
  };
}

/**
 * @param {Copy[]} copies
 * @param {Statement[]} statements In time order.
 */
export function lanes(copies, statements) {
  const laneOf = (/** @type {number} */ copy) => (copies[copy - 1] && copies[copy - 1].lane) || copy;
  const order = [...new Set(statements.map(({ copy }) => laneOf(copy)))];
  /** @type {(element: HTMLElement, lane: number) => HTMLElement} */
  const inLane = (element, lane) => {
    element.classList.add(`lane-${lane === 0 ? 'other' : (lane - 1) % 3}`);
    element.style.setProperty('--across', String(order.indexOf(lane) / Math.max(1, order.length - 1)));
    return element;
  };

  const list = h('ol', { class: 'lanes', 'aria-label': 'Statements in time order' },
    ...order.map((lane) => inLane(h('li', { class: 'rail', 'aria-hidden': 'true' }), lane)));
  list.style.setProperty('--lanes', String(order.length));

  /** @type {Set<number>} The copies that are inside a transaction. */
  const begun = new Set();
  let block = list; // A block holds consecutive statements of one copy.
  statements.forEach((statement, i) => {
    const { copy, label } = statement;
    const { name, key, response, tone } = copies[copy - 1] || { name: 'Another connection', tone: 'plain' };
    if (i === 0 || statements[i - 1].copy !== copy) {
      block = inLane(h('li', { class: 'block' }, h('h4', {}, name, key ? h('small', {}, `key ${key}`) : false)), laneOf(copy));
      list.append(block);
    }
    if (['COMMIT', 'ROLLBACK', 'crash'].includes(label)) begun.delete(copy);
    block.append(line(statement, begun.has(copy)));
    if (label === 'BEGIN') begun.add(copy);
    if (response && !statements.slice(i + 1).some((later) => later.copy === copy)) {
      block.append(h('span', { class: `badge ${tone}` }, `Response: ${response}`));
    }
  });
  return list;
}

/** @type {(statement: Statement, inside: boolean) => HTMLElement} */
const line = ({ label, sql, result }, inside) =>
  h('div', { class: `line${inside ? ' inside' : ''}`, 'data-label': label },
    h('span', {}, label), result ? h('em', {}, ` → ${result}`) : false, sql !== '' && h('pre', {}, sql));

/** @param {KeyRow[]} rows */
export const keyRows = (rows) =>
  h('section', { class: 'key-rows' },
    h('h4', {}, 'The key’s row, as every connection sees it now'),
    rows.length === 0 && h('p', {}, 'The key has no row.'),
    ...rows.map(({ caller, key, state, status, expired }) =>
      h('p', {}, h('code', {}, key.slice(0, 8)), ` of ${caller}: `, h('strong', {}, state),
        status ? `, with the response ${status}` : ', with no response', expired && '. The body has been cleared.')));

/** @param {Statement[]} statements */
export const notes = (statements) =>
  h('section', { class: 'notes' }, ...Object.entries(NOTES)
    .filter(([label]) => statements.some((statement) => statement.label === label))
    .map(([, note]) => h('p', {}, note)));
