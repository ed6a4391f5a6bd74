// Runs the comparison on the server, and draws each row as it arrives.

import { MARKS, badge, byId, count, fill, h, points } from './dom.js';

/**
 * @typedef {{step: string, member: string, key?: string, request: object, status: number, replayed: boolean,
 *   lost: boolean, answer: any}} Exchange
 * @typedef {{orders: number, points_spent: number, told: string, verdict: 'right' | 'safe' | 'wrong', lie?: string,
 *   exchanges: Exchange[]}} Cell
 * @typedef {{mishap: string, story: string, staged: string, wanted_orders: number, cells: Record<string, Cell>}} Row
 */

const DESIGNS = [
  { id: 'none', name: 'No guard' },
  { id: 'key', name: 'Key only' },
  { id: 'business_key', name: 'Business key only' },
  { id: 'lookup_then_save', name: 'Look up, then save' },
  { id: 'processing_first', name: 'Processing first' },
  { id: 'both', name: 'Both keys' },
];

/** @type {Record<Cell['verdict'], import('./dom.js').Tone>} */
const TONES = { right: 'good', safe: 'safe', wrong: 'bad' };

const dialog = /** @type {HTMLDialogElement} */ (byId('cell'));
const progress = /** @type {HTMLProgressElement} */ (byId('progress'));

export function startComparison() {
  const button = byId('compare');
  fill('designs', h('th', { scope: 'col' }, 'Mishap'), ...DESIGNS.map(({ name }) => h('th', { scope: 'col' }, name)));
  byId('close-cell').addEventListener('click', () => dialog.close());
  button.addEventListener('click', async () => {
    // Unlike disabled, aria-disabled leaves the button its focus.
    if (button.getAttribute('aria-disabled') === 'true') return;
    button.setAttribute('aria-disabled', 'true');
    await compare();
    button.removeAttribute('aria-disabled');
  });
}

async function compare() {
  const started = performance.now();
  /** @type {Row[]} */
  const rows = [];
  fill('rows');
  fill('totals');
  fill('progress-text', 'Starting…');
  progress.value = 0;
  progress.hidden = false;
  try {
    for await (const row of streamRows()) {
      rows.push(row);
      byId('table').hidden = false;
      byId('rows').append(tableRow(row));
      progress.value = rows.length;
      fill('progress-text', `Played ${rows.length} of ${progress.max} mishaps…`);
    }
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    fill('progress-text', `Ran ${rows.length * DESIGNS.length} cells in ${seconds} s. Open one to see its requests.`);
    fill('totals', h('th', { scope: 'row' }, 'Wrong outcomes'),
      ...DESIGNS.map(({ id }) => h('td', {}, String(rows.filter((row) => row.cells[id].verdict === 'wrong').length))));
  } catch (error) {
    const reason = error instanceof TypeError ? 'The server is not answering.' : /** @type {Error} */ (error).message;
    fill('progress-text', badge('bad', 'Stopped'), ` ${reason}`);
  }
}

/** @returns {AsyncGenerator<Row>} */
async function* streamRows() {
  const response = await fetch('/demo/comparison', { method: 'POST', headers: { Accept: 'application/x-ndjson' } });
  if (!response.body) throw new Error(`The server answered ${response.status}.`);
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + decoder.decode(chunk.value, { stream: true })).split('\n');
    rest = lines.pop() || '';
    for (const line of lines) yield parseRow(line);
  }
  if (rest) yield parseRow(rest);
  if (!response.ok) throw new Error(`The server answered ${response.status}.`);
}

/**
 * A run that fails ends with a problem in place of a row.
 * @param {string} line
 * @returns {Row}
 */
function parseRow(line) {
  const parsed = JSON.parse(line);
  if (!parsed.cells) throw new Error(parsed.detail);
  return parsed;
}

/** @param {Row} row */
function tableRow(row) {
  return h('tr', {},
    h('th', { scope: 'row' }, row.story, h('small', {}, `Wanted: ${count(row.wanted_orders, 'order')}. ${row.staged}`)),
    ...DESIGNS.map(({ id, name }) => {
      const cell = row.cells[id];
      const tone = TONES[cell.verdict];
      const attributes = {
        id: `cell-${row.mishap}-${id}`,
        class: `cell ${tone}`,
        'aria-haspopup': 'dialog',
        'aria-label': `${name}: ${cell.verdict}, ${count(cell.orders, 'order')}${cell.lie ? `, ${cell.lie}` : ''}`,
        click: () => openCell(row, name, cell),
      };
      return h('td', {}, h('button', attributes,
        h('strong', {}, `${MARKS[tone]} ${cell.verdict}`),
        h('span', {}, count(cell.orders, 'order')),
        cell.lie ? h('span', {}, cell.lie) : false));
    }));
}

/** @type {(row: Row, design: string, cell: Cell) => void} */
function openCell(row, design, cell) {
  fill('cell-title', design, badge(TONES[cell.verdict], cell.lie ? `${cell.verdict}: ${cell.lie}` : cell.verdict));
  fill('cell-body',
    h('p', {}, h('strong', {}, row.story), ` ${row.staged}`),
    h('p', {}, `Wanted ${count(row.wanted_orders, 'order')}. The database has ${cell.orders}, for ${points(cell.points_spent)} points. `,
      'The last answer was ', h('code', {}, cell.told), '.'),
    h('ol', {}, ...cell.exchanges.map(exchangeItem)));
  dialog.showModal();
  dialog.scrollTop = 0;
}

/** @param {Exchange} exchange */
function exchangeItem({ step, member, key, request, status, replayed, lost, answer }) {
  const json = (/** @type {unknown} */ value) => JSON.stringify(value, null, 2);
  const keyLine = key ? `Idempotency-Key: ${key}` : '(this design has no key)';
  return h('li', {},
    h('h4', {}, step, replayed && badge('key', 'Replayed'), lost && badge('unknown', 'The client never got this answer')),
    h('pre', {}, h('b', {}, 'POST /v1/orders'), `\nas ${member}\n${keyLine}\n\n${json(request)}`),
    h('pre', {}, h('b', {}, String(status)), `${replayed ? '\nIdempotent-Replayed: true' : ''}\n\n${json(answer)}`));
}
