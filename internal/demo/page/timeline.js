// Draws the timeline: a card for each confirm, and in it a line for each request.

import { badge, count, fill, h, points, signed } from './dom.js';
import { explain, titleOf } from './explain.js';
import { effectsOf } from './journal.js';

/**
 * @typedef {import('./journal.js').Story} Story
 * @typedef {import('./journal.js').Step} Step
 * @typedef {Map<Step, import('./api.js').Entry>} Effects
 */

/**
 * @param {Story[]} stories
 * @param {import('./api.js').Books} books
 */
export function showTimeline(stories, books) {
  const effects = effectsOf(stories, books.entries);
  fill('timeline', ...stories.map((story) => storyCard(story, titleOf(story.request, books.products), effects)));
}

/** @type {(story: Story, title: string, effects: Effects) => HTMLElement} */
function storyCard(story, title, effects) {
  const changes = story.steps.filter((step) => effects.has(step)).length;
  return h('article', { class: 'story' },
    h('header', {},
      h('h3', {}, title),
      h('span', {}, `${count(story.steps.length, 'request')}, ${count(changes, 'balance change')}`)),
    h('ol', {}, ...story.steps.flatMap((step) => [
      stepLine(story, step, effects),
      step.dayLater && h('li', { class: 'interlude' }, 'A day passes. The key expires, and the client stops resending unasked.'),
    ])));
}

/** @type {(story: Story, step: Step, effects: Effects) => HTMLElement} */
function stepLine(story, step, effects) {
  const { tone, layer, why } = explain(story, step, effects);
  const earlier = story.steps.slice(0, story.steps.indexOf(step));
  const known = earlier.some(({ key }) => key === step.key);

  return h('li', { class: `step ${tone}` },
    h('div', { class: 'step-head' }, h('strong', {}, step.who), badge(tone, layer)),
    h('dl', {},
      fact('Key', h('code', { title: step.key }, step.key.slice(0, 8)), earlier.length > 0 && (known ? ' same' : ' new')),
      fact('Answer', h('code', { class: 'answer' }, answerOf(step))),
      fact('Balance', h('span', { class: 'effect' }, effectOf(step, effects)))),
    h('p', {}, why));
}

/** @type {(name: string, ...value: import('./dom.js').Child[]) => HTMLElement} */
const fact = (name, ...value) => h('div', {}, h('dt', {}, name), h('dd', {}, ...value));

/** @param {Step} step */
function answerOf({ status, body, replayed }) {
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
