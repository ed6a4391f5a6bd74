// Runs the comparison on the server, and draws each row as it arrives.

import { MARKS, badge, byId, count, fill, h, points } from './dom.js';
import { keyRows, lanes, notes, openView } from './lanes.js';

/**
 * @typedef {{step: string, member: string, key?: string, request: object, status: number, replayed: boolean,
 *   lost: boolean, answer: any}} Exchange
 * @typedef {{orders: number, points_spent: number, told: string, verdict: 'right' | 'safe' | 'wrong', lie?: string,
 *   why: string, steps: import('./lanes.js').Statement[], keys: import('./lanes.js').KeyRow[], exchanges: Exchange[]}} Cell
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

const progress = /** @type {HTMLProgressElement} */ (byId('progress'));

export function startComparison() {
  const button = byId('compare');
  fill('designs', h('th', { scope: 'col' }, 'Mishap'), ...DESIGNS.map(({ name }) => h('th', { scope: 'col' }, name)));
  button.addEventListener('click', async () => {
    // Unlike disabled, aria-disabled leaves the button its focus.
    if (button.getAttribute('aria-disabled') === 'true') return;
    button.setAttribute('aria-disabled', 'true');
    await compare();
    button.removeAttribute('aria-disabled');
  });

  // A shared link names a cell, which exists only after a run.
  const followLink = () => {
    if (!location.hash.startsWith('#cell-') || openLinkedCell()) return;
    button.scrollIntoView();
    button.click();
  };
  addEventListener('hashchange', followLink);
  followLink();
}

/** Reports whether the cell that the address names exists. */
function openLinkedCell() {
  const cell = document.getElementById(location.hash.slice(1));
  if (!cell || !cell.matches('.cell')) return false;
  if (!document.querySelector(`dialog[open] a[href="#${cell.id}"]`)) cell.click();
  return true;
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
      openLinkedCell();
      progress.value = rows.length;
      fill('progress-text', `Played ${rows.length} of ${progress.max} mishaps…`);
    }
    const seconds = ((performance.now() - started) / 1000).toFixed(1);
    fill('progress-text', `Ran ${rows.length * DESIGNS.length} cells in ${seconds} s. Open one to look inside.`);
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
    h('th', { scope: 'row' }, row.story, h('small', {}, `Wanted: ${count(row.wanted_orders, 'order')}.`)),
    ...DESIGNS.map(({ id, name }) => {
      const cell = row.cells[id];
      const tone = TONES[cell.verdict];
      const attributes = {
        id: `cell-${row.mishap}-${id}`,
        class: `cell ${tone}`,
        'aria-haspopup': 'dialog',
        'aria-label': `${name}: ${cell.verdict}, ${count(cell.orders, 'order')}${cell.lie ? `, ${cell.lie}` : ''}`,
        click: () => openCell(`cell-${row.mishap}-${id}`, row, name, cell),
      };
      return h('td', {}, h('button', attributes,
        h('strong', {}, `${MARKS[tone]} ${cell.verdict}`),
        h('span', {}, count(cell.orders, 'order')),
        cell.lie ? h('span', {}, cell.lie) : false));
    }));
}

/** @type {(id: string, row: Row, design: string, cell: Cell) => void} */
function openCell(id, row, design, cell) {
  const tone = TONES[cell.verdict];
  history.replaceState(null, '', `#${id}`);
  openView(id, design, badge(tone, `${cell.verdict}: ${cell.lie || count(cell.orders, 'order')}`))(
    h('p', {}, h('strong', {}, row.story),
      ` Wanted ${count(row.wanted_orders, 'order')}. The database has ${cell.orders}, for ${points(cell.points_spent)} points.`),
    h('p', { class: `why ${tone}` }, cell.why),
    h('p', { class: 'aside' }, `${row.staged} Time runs downwards. `, h('a', { href: `#${id}` }, 'Link to this cell')),
    lanes(cell.exchanges.map(copyOf), cell.steps),
    keyRows(cell.keys),
    notes(cell.steps),
    h('details', {}, h('summary', {}, 'The requests and their answers'), ...cell.exchanges.map(exchangeText)));
}

/** @type {(exchange: Exchange) => import('./lanes.js').Copy} */
function copyOf({ step, key, status, replayed, lost, answer }) {
  if (status === 0) return { name: step, key, tone: 'unknown', answer: 'none' };
  const told = [status, answer.code, replayed && 'replayed'].filter(Boolean).join(' ');
  if (lost) return { name: step, key, tone: 'unknown', answer: `${told}, lost on the way` };
  return { name: step, key, tone: replayed ? 'key' : 'plain', answer: told };
}

/** @type {(exchange: Exchange) => HTMLElement} */
const exchangeText = ({ step, request, status, answer }) =>
  h('pre', {}, h('b', {}, step), `\n${JSON.stringify(request)}\n\n`, status ? `${status} ${JSON.stringify(answer, null, 2)}` : 'No answer.');
