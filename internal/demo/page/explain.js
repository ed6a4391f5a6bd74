// Describes requests and responses in words.

import { kindOf } from './api.js';
import { points } from './dom.js';

/**
 * @typedef {import('./journal.js').Step} Step
 * @typedef {{tone: import('./dom.js').Tone, layer: string, why: string}} Explanation
 */

/** @type {Record<string, string>} */
const BUSINESS_KEYS = {
  duplicate_order: 'No response was stored for this key. But a checkout may have only one order, and this one already has it.',
  purchase_limit_reached: 'No response was stored for this key. But a member may have only one of this product.',
  duplicate_grant: 'No response was stored for this key. But a top-up with this reference was already granted.',
  invalid_order_state: 'No response was stored for this key. But an order can be cancelled or shipped only once.',
};

const ACTIONS = { debit: 'placed the order', refund: 'cancelled the order', grant: 'granted the points' };

/**
 * @param {import('./client.js').Request} request
 * @param {import('./api.js').Product[]} products
 */
export function titleOf(request, products) {
  const body = JSON.parse(request.body);
  if (kindOf(request) === 'grant') return `Top up ${points(body.amount)} points`;
  if (kindOf(request) === 'refund') return `Cancel ${request.url.split('/')[3]}`;
  const product = products.find(({ id }) => id === body.product_id);
  const name = product ? product.name : body.product_id;
  return body.checkout_id ? `Check out ${body.quantity} × ${name}` : `Buy ${name}`;
}

/**
 * @param {import('./journal.js').Story} story
 * @param {Step} step
 * @param {Map<Step, unknown>} effects The steps that changed the balance.
 * @returns {Explanation}
 */
export function explain(story, step, effects) {
  const { status, body } = step;
  if (status === null) return { tone: 'plain', layer: 'On its way', why: 'The client saved the request before sending it.' };

  const code = body ? body.code : '';
  if (step.replayed) {
    return stoppedByKey(`The shop had stored a ${code ? 'refusal' : 'response'} for this key. It sent that again as a replay, and ran nothing.`);
  }
  if (code === 'request_in_progress') return stoppedByKey('Another copy with this key was still running, so this one was told to wait.');
  if (code === 'idempotency_key_reused') return stoppedByKey('This key belongs to a different request.');
  if (code === 'idempotency_key_expired') {
    const first = [body.first_status, body.first_location].filter(Boolean).join(' for ');
    return stoppedByKey(`The stored response has expired, but the shop never forgets a key, so it ran nothing. Its first response was ${first}.`);
  }
  if (code in BUSINESS_KEYS) return { tone: 'business', layer: 'Stopped by the business key', why: BUSINESS_KEYS[code] };

  const unknown = !body || body.retryable;
  if (!unknown && code) return { tone: 'plain', layer: 'Refused by the shop', why: `${body.detail.split('. ')[0]}.` };

  const original = story.steps.find((other) => effects.has(other));
  if (original && original !== step && effects.has(step)) {
    const why = 'A new key looks like a new purchase. This order has no business key, so the shop charged again.';
    return { tone: 'bad', layer: 'Duplicate: nothing stopped it', why };
  }
  if (unknown) return { tone: 'unknown', layer: 'Outcome unknown to the client', why: whyUnknown(status, effects.has(step)) };
  return { tone: 'good', layer: 'Ran', why: `The shop ${ACTIONS[kindOf(story.request)]}, and stored this response with the key in the same transaction.` };
}

/** @type {(why: string) => Explanation} */
const stoppedByKey = (why) => ({ tone: 'key', layer: 'Stopped by the idempotency key', why });

/**
 * @param {number} status
 * @param {boolean} ran
 */
function whyUnknown(status, ran) {
  if (status === 504) return `The gateway stopped waiting, but the request ${ran ? 'kept running, and committed' : 'is still running in the shop'}.`;
  if (status === 502 && ran) return 'The shop ran the request. But the gateway lost the response, so the client cannot know that.';
  if (status === 502) return 'The gateway lost the response, so the client cannot know whether the request ran.';
  if (status === 0) return 'No response came, so the client cannot know whether the request ran.';
  return 'This response does not say whether the request ran.';
}
