// Draws the timeline: one card for each press of a button, with one line for each request.

import { readTrace } from './api.js';
import { sleep } from './client.js';
import { badge, count, fill, h, points, signed } from './dom.js';
import { explain, titleOf } from './explain.js';
import { effectsOf } from './journal.js';
import { keyRows, lanes, notes, openView } from './lanes.js';
import { supplierLine } from './supplier.js';

/**
 * @typedef {import('./journal.js').Story} Story
 * @typedef {import('./journal.js').Step} Step
 * @typedef {Map<Step, import('./api.js').Entry>} Effects
 */

const REDRAW_MS = 500;

/**
 * @param {string} member
 * @returns {(stories: Story[], books: import('./api.js').Books) => void} Draws the timeline.
 */
export function startTimeline(member) {
  /** @type {Effects} */
  let effects = new Map();

  return (stories, books) => {
    effects = effectsOf(stories, books.entries);
    fill('timeline', ...stories.map((story) => storyCard(story, books)));
  };

  /** @type {(story: Story, books: import('./api.js').Books) => HTMLElement} */
  function storyCard(story, { products, orders, supplier }) {
    const title = titleOf(story.request, products);
    const entries = story.steps.flatMap((step) => effects.get(step) || []);
    const vouchers = orders.filter((order) => order.ship_to === null && entries.some((entry) => entry.order_id === order.id));
    const changes = entries.length + vouchers.filter(({ status }) => status === 'cancelled').length;
    return h('article', { class: 'story' },
      h('header', {},
        h('h3', {}, title),
        h('span', {}, `${count(story.steps.length, 'request')}, ${count(changes, 'balance change')}`)),
      h('ol', {}, ...story.steps.flatMap((step, i) => {
        const id = `inside-${story.trace}-${i}`;
        const button = h('button', { id, class: 'quiet', 'aria-haspopup': 'dialog', click: () => lookInside(id, title, story, step) }, 'Look inside');
        return [
          stepLine(story, step, effects, button),
          step.dayLater && h('li', { class: 'interlude' }, 'A day passes. The shop clears the stored response and keeps the key. The client now resends only if you ask it to.'),
        ];
      }), ...vouchers.reverse().map((order) => supplierLine(order, supplier))));
  }

  /**
   * Shows the lanes of all the story's requests. Some may still be running, so it redraws until the dialog closes.
   * @type {(id: string, title: string, story: Story, step: Step) => Promise<void>}
   */
  async function lookInside(id, title, story, step) {
    const show = openView(id, title);
    for (;;) {
      const trace = await readTrace(member, story.request.url, story.trace).catch(() => undefined);
      if (!trace) {
        show(h('p', {}, 'The statements could not be read. The server keeps only the most recent ones, and forgets them when it stops.'));
        return;
      }
      const { tone, why } = explain(story, step, effects);
      const copies = story.steps.map((copy) => ({
        name: copy.who,
        key: copy.key.slice(0, 8),
        tone: explain(story, copy, effects).tone,
        response: copy.status === null || copy.status === 504 ? undefined : responseOf(copy), // The lane already shows a 504 as a step.
      }));
      const open = show(
        h('p', { class: `why ${tone}` }, h('strong', {}, `${step.who}: `), why),
        h('p', { class: 'aside' }, 'Each lane is one copy of the request. Time runs downwards.'),
        lanes(copies, withDay(story, trace.steps)), keyRows(trace.keys), notes(trace.steps));
      if (!open) return;
      await sleep(REDRAW_MS);
    }
  }
}

/**
 * If a day passed, this adds a line for it before the statements of the later requests.
 * @type {(story: Story, statements: import('./lanes.js').Statement[]) => import('./lanes.js').Statement[]}
 */
function withDay(story, statements) {
  const before = story.steps.findIndex((step) => step.dayLater) + 1;
  if (before === 0) return statements;
  const day = { copy: 0, label: 'a day passes', sql: '', result: 'the response is cleared, and the key stays' };
  return [...statements.filter(({ copy }) => copy <= before), day, ...statements.filter(({ copy }) => copy > before)];
}

/** @type {(story: Story, step: Step, effects: Effects, button: HTMLElement) => HTMLElement} */
function stepLine(story, step, effects, button) {
  const { tone, layer, why } = explain(story, step, effects);
  const earlier = story.steps.slice(0, story.steps.indexOf(step));
  const known = earlier.some(({ key }) => key === step.key);

  return h('li', { class: `step ${tone}` },
    h('div', { class: 'step-head' }, h('strong', {}, step.who), button, badge(tone, layer)),
    h('dl', {},
      fact('Key', h('code', { title: step.key }, step.key.slice(0, 8)), earlier.length > 0 && (known ? ' same' : ' new')),
      fact('Response', h('code', { class: 'response' }, responseOf(step))),
      fact('Balance', h('span', { class: 'effect' }, effectOf(step, effects)))),
    h('p', {}, why),
    step.seen ? h('p', { class: 'seen' }, h('strong', {}, 'Meanwhile, another connection looks for the key: '), `${step.seen}.`) : false);
}

/** @type {(name: string, ...value: import('./dom.js').Child[]) => HTMLElement} */
const fact = (name, ...value) => h('div', {}, h('dt', {}, name), h('dd', {}, ...value));

/** @param {Step} step */
function responseOf({ status, body, replayed }) {
  if (status === null) return '…';
  return [status || 'none', body && body.code, replayed && 'replayed'].filter(Boolean).join(' ');
}

/** @type {(step: Step, effects: Effects) => string} */
function effectOf(step, effects) {
  const entry = effects.get(step);
  if (entry) return `${signed(entry.amount)} → ${points(entry.balance_after)}`;
  if (!step.checked) return 'not read yet';
  return step.status === 504 && step.until === undefined ? 'no change yet' : 'no change';
}
