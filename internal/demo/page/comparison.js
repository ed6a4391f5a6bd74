// Asks the server to run a comparison, and draws each row as it arrives.

import { MARKS, badge, byId, count, fill, h, points } from './dom.js';
import { keyRows, lanes, notes, openView } from './lanes.js';

/**
 * @typedef {import('./dom.js').Child} Child
 * @typedef {{step: string, key?: string, request: object, status: number, replayed: boolean, lost: boolean,
 *   answer: any}} Exchange
 * @typedef {{verdict: 'right' | 'safe' | 'wrong', why: string, points_spent: number,
 *   steps: import('./lanes.js').Statement[]}} Cell
 * @typedef {Cell & {orders: number, lie?: string, keys: import('./lanes.js').KeyRow[], exchanges: Exchange[]}} OrderCell
 * @typedef {Cell & {vouchers: number, copies: string[]}} VoucherCell
 * @typedef {{mishap: string, story: string, staged: string, wanted_orders?: number, cells: Record<string, any>}} Row
 *
 * @typedef {object} Comparison
 * @property {string} prefix The ids of this comparison's elements start with it.
 * @property {string} url
 * @property {Record<string, string>} designs The name of each design by its id, in the order of the columns.
 * @property {(row: Row) => string} wanted
 * @property {(cell: any) => string[]} facts
 * @property {(cell: any) => Child[]} inside
 */

/** @type {Comparison[]} */
const COMPARISONS = [
  {
    prefix: '',
    url: '/demo/comparison',
    designs: {
      none: 'No guard',
      lookup_then_save: 'Look up, then save',
      processing_first: 'Commit the key first',
      key: 'Key in the transaction',
      business_key: 'Business key only',
      both: 'Both keys (the shop)',
    },
    wanted: (row) => count(Number(row.wanted_orders), 'order'),
    facts: (/** @type {OrderCell} */ cell) => [count(cell.orders, 'order'), ...(cell.lie ? [cell.lie] : [])],
    inside: (/** @type {OrderCell} */ cell) => [
      lanes(cell.exchanges.map(copyOf), cell.steps),
      keyRows(cell.keys),
      h('details', {}, h('summary', {}, 'The requests and their responses'), ...cell.exchanges.map(exchangeText)),
    ],
  },
  {
    prefix: 'voucher-',
    url: '/demo/comparison/vouchers',
    designs: {
      call_in_transaction: 'Call inside the transaction',
      new_reference: 'New reference for each attempt',
      refund_on_timeout: 'Refund on a timeout',
      ours: 'The shop',
    },
    wanted: () => 'one paid voucher, or no voucher and a refund',
    facts: (/** @type {VoucherCell} */ cell) => [count(cell.vouchers, 'voucher'), `${points(cell.points_spent)} points`],
    inside: (/** @type {VoucherCell} */ cell) => [lanes(cell.copies.map((name) => ({ name, tone: 'plain' })), cell.steps)],
  },
];

/** The guide's table has these first rows. The other rows are hidden until the reader presses a button. */
const FIRST_ROWS = 6;

/** @type {Record<Cell['verdict'], import('./dom.js').Tone>} */
const TONES = { right: 'good', safe: 'safe', wrong: 'bad' };

export function startComparisons() {
  for (const comparison of COMPARISONS) {
    const { prefix, designs } = comparison;
    const button = byId(`${prefix}compare`);
    fill(`${prefix}designs`, ...['What goes wrong', ...Object.values(designs)].map((name) => h('th', { scope: 'col' }, name)));
    button.addEventListener('click', async () => {
      // Unlike disabled, aria-disabled leaves the button its focus.
      if (button.getAttribute('aria-disabled') === 'true') return;
      button.setAttribute('aria-disabled', 'true');
      await compare(comparison);
      button.removeAttribute('aria-disabled');
    });
  }
  byId('more').addEventListener('click', () => showAllRows().focus());
  addEventListener('hashchange', followLink);
  followLink();
}

/** A link such as #cell-MISHAP-DESIGN names a cell. Cells exist only after a run, so this starts one if needed. */
function followLink() {
  const [kind, , design] = location.hash.split('-');
  const comparison = COMPARISONS.find(({ designs }) => design in designs);
  if (kind !== '#cell' || !comparison || openLinkedCell()) return;
  const button = byId(`${comparison.prefix}compare`);
  button.scrollIntoView();
  button.click();
}

/** Opens the cell that the URL names, and reports whether that cell exists. */
function openLinkedCell() {
  const cell = document.getElementById(location.hash.slice(1));
  if (!cell || !cell.matches('.cell')) return false;
  if (cell.closest('tr[hidden]')) showAllRows();
  if (!document.querySelector(`dialog[open] a[href="#${cell.id}"]`)) cell.click();
  return true;
}

/** Shows the hidden rows, and returns their first cell. */
function showAllRows() {
  const first = /** @type {HTMLElement} */ (document.querySelector('#rows tr[hidden] .cell'));
  for (const row of byId('rows').children) row.removeAttribute('hidden');
  byId('more').hidden = true;
  showTotals(COMPARISONS[0]);
  return first;
}

/** @param {Comparison} comparison */
function showTotals({ prefix, designs }) {
  const wrong = (/** @type {string} */ design) => byId(`${prefix}rows`).querySelectorAll(`tr:not([hidden]) .bad[id$="-${design}"]`).length;
  fill(`${prefix}totals`, h('th', { scope: 'row' }, 'Wrong outcomes in these rows'),
    ...Object.entries(designs).map(([design, name]) => h('td', { 'data-design': name }, String(wrong(design)))));
}

/** @param {Comparison} comparison */
async function compare(comparison) {
  const { prefix, url, designs } = comparison;
  const started = performance.now();
  const say = (/** @type {Child[]} */ ...words) => fill(`${prefix}progress-text`, ...words);
  const rows = byId(`${prefix}rows`);
  fill(rows.id);
  fill(`${prefix}totals`);
  if (!prefix) byId('more').hidden = true;
  say('Starting…');
  try {
    for await (const row of streamRows(url)) {
      const line = tableRow(comparison, row);
      line.hidden = rows.children.length === FIRST_ROWS || Boolean(rows.querySelector('[hidden]'));
      rows.append(line);
      byId(`${prefix}table`).hidden = false;
      openLinkedCell();
      say(`Ran ${count(rows.children.length, 'row')}…`);
    }
    const cells = rows.children.length * Object.keys(designs).length;
    say(`Ran ${cells} cells in ${((performance.now() - started) / 1000).toFixed(1)} s. Open a cell to see its statements.`);
    showTotals(comparison);
    const waiting = rows.querySelectorAll('[hidden]').length;
    if (waiting > 0) Object.assign(byId('more'), { hidden: false, textContent: `Show ${waiting} more rows` });
  } catch (error) {
    const cause = error instanceof TypeError ? 'The server is not responding.' : /** @type {Error} */ (error).message;
    say(badge('bad', 'Stopped'), ` ${cause} Run it again.`);
  }
}

/**
 * @param {string} url
 * @returns {AsyncGenerator<Row>}
 */
async function* streamRows(url) {
  const response = await fetch(url, { method: 'POST', headers: { Accept: 'application/x-ndjson' } });
  if (!response.ok || !response.body) throw new Error(`The server responded with ${response.status}.`);
  const reader = response.body.getReader();
  const decoder = new TextDecoder();
  let rest = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + decoder.decode(chunk.value, { stream: true })).split('\n');
    rest = lines.pop() || '';
    for (const line of lines) yield parseRow(line);
  }
  if (rest) yield parseRow(rest);
}

/**
 * If a run fails, its last line is an error and not a row.
 * @param {string} line
 * @returns {Row}
 */
function parseRow(line) {
  const parsed = JSON.parse(line);
  if (!parsed.cells) throw new Error(`The run ended with ${parsed.status}.`);
  return parsed;
}

/** @type {(comparison: Comparison, row: Row) => HTMLElement} */
function tableRow({ designs, wanted, facts, inside }, row) {
  return h('tr', {},
    h('th', { scope: 'row' }, row.story, h('small', {}, `Wanted: ${wanted(row)}.`)),
    ...Object.entries(designs).map(([design, name]) => {
      /** @type {Cell} */
      const cell = row.cells[design];
      const id = `cell-${row.mishap}-${design}`;
      const tone = TONES[cell.verdict];
      const outcome = `${cell.verdict}: ${facts(cell).join(', ')}`;
      const click = () => {
        history.replaceState(null, '', `#${id}`);
        openView(id, name, badge(tone, outcome))(
          h('p', {}, h('strong', {}, row.story), ` Wanted: ${wanted(row)}. Spent: ${points(cell.points_spent)} points.`),
          h('p', { class: `why ${tone}` }, cell.why),
          h('p', { class: 'aside' }, `${row.staged} Time runs downwards. `, h('a', { href: `#${id}` }, 'Link to this cell')),
          ...inside(cell),
          notes(cell.steps));
      };
      return h('td', { 'data-design': name }, h('button', { id, class: `cell ${tone}`, 'aria-haspopup': 'dialog', 'aria-label': `${name}, ${outcome}`, click },
        h('strong', {}, `${MARKS[tone]} ${cell.verdict}`), ...facts(cell).map((fact) => h('span', {}, fact))));
    }));
}

/** @type {(exchange: Exchange, index: number, all: Exchange[]) => import('./lanes.js').Copy} */
function copyOf({ step, key, status, replayed, lost, answer }, _index, all) {
  if (status === 0) return { name: step, key, tone: 'unknown', response: 'none' };
  const told = [status, answer.code, replayed && 'replayed'].filter(Boolean).join(' ');
  if (lost) return { name: step, key, tone: 'unknown', response: `${told}, lost on the way` };
  const lane = all.findIndex((first) => step === `${first.step}, resent`) + 1; // "Copy 2, resent" stays in the lane of "Copy 2".
  return { name: step, key, tone: replayed ? 'key' : 'plain', response: told, lane };
}

/** @type {(exchange: Exchange) => HTMLElement} */
const exchangeText = ({ step, request, status, answer }) =>
  h('pre', {}, h('b', {}, step), `\n${JSON.stringify(request)}\n\n`, status ? `${status} ${JSON.stringify(answer, null, 2)}` : 'No response came.');
