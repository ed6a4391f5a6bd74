// The status bar above the timeline. It says what the client is doing, or asks the member to decide.

import { byId, fill } from './dom.js';

/** @typedef {{state: 'idle' | 'busy' | 'ask' | 'done' | 'failed', text: string, alarm?: boolean}} Status */

/** @type {HTMLElement | undefined} */
let focusedBefore;

/** @param {Status} status */
export function showStatus({ state, text, alarm = false }) {
  const bar = byId('status');
  const wasAsking = bar.dataset.state === 'ask';
  const focused = document.activeElement;
  bar.dataset.state = state;
  bar.classList.toggle('alarm', alarm);
  fill('status-text', text);

  if (state === 'ask' && !wasAsking) {
    // The bar gets the focus, and not one of its buttons. Pressing Enter by accident then does nothing.
    focusedBefore = focused instanceof HTMLElement ? focused : undefined;
    bar.focus();
  } else if (state !== 'ask' && wasAsking && bar.contains(focused) && focusedBefore) {
    (document.getElementById(focusedBefore.id) || focusedBefore).focus({ preventScroll: true });
  }
}

/**
 * Returns the question about a saved request that the client will not resend by itself.
 * @param {string} title
 * @param {string} notSent Names the new request that was not sent, or is empty.
 * @returns {Status}
 */
export const question = (title, notSent) => ({
  state: 'ask',
  text: `${notSent && `${notSent}. `}“${title}” has no known result yet. No new request is sent until you decide. ` +
    'If you resend it, it runs only if it has not run before. If you drop it, nothing is undone.',
});

/**
 * @param {string} title
 * @param {{succeeded: boolean, answer: import('./client.js').ParsedResponse}} outcome
 * @param {{charges: number, told: number}} tally How often the balance changed, and how many successes the client saw.
 * @returns {Status}
 */
export function verdict(title, { succeeded, answer: { body } }, { charges, told }) {
  if (charges > 1) {
    const times = charges === 2 ? 'twice' : `${charges} times`;
    const seen = told > 1 ? 'Each tab saw a success of its own.' : 'The client saw only one success.';
    return { state: 'done', alarm: true, text: `“${title}” is finished, but you were charged ${times}. ${seen}` };
  }
  let ending = succeeded ? 'it succeeded' : String(body.title).toLowerCase();
  if (body.status === 'pending') ending = 'the order was accepted, and the timeline shows what happens to its voucher';
  if (body.first_status) ending = `it ${succeeded ? 'succeeded' : 'was refused'} the first time, and did not run again`;
  return { state: 'done', text: `“${title}” is finished: ${ending}.` };
}
