// The journal holds the data of the timeline: each request that this tab sent, and its response.
// It survives a reload. Here, "the statement" is the member's list of point entries.

import { kindOf } from './api.js';
import { newKey } from './client.js';

/**
 * @typedef {import('./api.js').Entry} Entry
 *
 * @typedef {object} Step One request.
 * @property {string} who
 * @property {string} key
 * @property {boolean} dayLater Whether a day passed just after it.
 * @property {number | null} status It is null until the response comes, and 0 if no response came.
 * @property {boolean} replayed
 * @property {any} body
 * @property {string} [seen] What another connection saw while the gateway held the request.
 * @property {boolean} checked Whether the statement has been read since the response came.
 * @property {number} from The length of the statement when the request was sent.
 * @property {number} [until] The length of the statement when the client stopped resending.
 *
 * @typedef {{key: string, trace: string, request: import('./client.js').Request, steps: Step[]}} Story
 *   All the requests that followed one press of a button. The server keeps their SQL under the name in trace.
 * @typedef {ReturnType<typeof openJournal>} Journal
 */

const MAX_STORIES = 30;

/**
 * @param {string} member
 * @param {() => void} onChange
 */
export function openJournal(member, onChange) {
  const name = `pointshop.timeline.${member}`;
  /** @type {Story[]} Newest first. */
  const stories = JSON.parse(sessionStorage.getItem(name) || '[]');
  const steps = () => stories.flatMap((story) => story.steps);
  let statementLength = 0;

  // If the page was reloaded while it waited for a response, that response will never arrive.
  for (const step of steps()) step.status = step.status || 0;

  function save() {
    sessionStorage.setItem(name, JSON.stringify(stories));
    onChange();
  }

  return {
    stories,

    /** @type {(key: string, request: Story['request']) => Story} */
    storyOf(key, request) {
      const known = stories.find((story) => story.key === key);
      if (known) return known;
      stories.unshift({ key, trace: newKey(), request, steps: [] });
      stories.splice(MAX_STORIES);
      return stories[0];
    },

    /** @type {(story: Story, who: string, key: string) => Step} */
    addStep(story, who, key) {
      const step = { who, key, dayLater: false, status: null, replayed: false, body: null, checked: false, from: statementLength };
      story.steps.push(step);
      save();
      return step;
    },

    /** @type {(step: Step, news: Partial<Step>) => void} */
    amend(step, news) {
      Object.assign(step, news);
      save();
    },

    /**
     * Call this before you read the statement. Call the function that it returns after you have read it.
     * @param {boolean} atRest Whether the client has stopped resending.
     * @returns {(entries: Entry[]) => void}
     */
    beginCheck(atRest) {
      const finished = steps().filter((step) => step.status !== null && step.until === undefined);
      return (entries) => {
        statementLength = entries.length;
        for (const step of finished) Object.assign(step, { checked: true, until: atRest ? entries.length : undefined });
        save();
      };
    },

    clear() {
      stories.length = 0;
      save();
    },
  };
}

/**
 * Finds the entry that each request wrote. A success that is not a replay has the id that leads to its entry.
 * If the response was lost, we take an entry that appeared at that time and belongs to no other request.
 * @param {Story[]} stories
 * @param {Entry[]} entries Newest first.
 */
export function effectsOf(stories, entries) {
  const statement = [...entries].reverse();
  const sent = [...stories].reverse().flatMap((story) => story.steps.map((step) => ({ step, ...story.request, kind: kindOf(story.request) })));
  /** @type {Map<Step, Entry>} */
  const effects = new Map();

  for (const { step, kind } of sent) {
    if (!step.status || step.status >= 300 || step.replayed || !step.body) continue;
    const entry = statement.find((e) => e.kind === kind && (kind === 'grant' ? e.id : e.order_id) === step.body.id);
    if (entry) effects.set(step, entry);
  }
  for (const { step, kind, url } of sent) {
    if (step.status === null || (step.status > 0 && step.status < 500)) continue;
    const taken = new Set(effects.values());
    // A supplier's refusal also adds a refund, so check that the refund is for this order.
    const fits = (/** @type {Entry} */ e) => e.kind === kind && (kind !== 'refund' || url.includes(String(e.order_id)));
    const entry = statement.slice(step.from, step.until).find((e) => fits(e) && !taken.has(e));
    if (entry) effects.set(step, entry);
  }
  return effects;
}
