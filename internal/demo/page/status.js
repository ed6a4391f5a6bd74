// The bar at the foot of the window: what the client is doing, or what it needs the member to decide.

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
    // The question gets the focus, not a button: a stray Enter must not answer it.
    focusedBefore = focused instanceof HTMLElement ? focused : undefined;
    bar.focus();
  } else if (state !== 'ask' && wasAsking && bar.contains(focused) && focusedBefore) {
    (document.getElementById(focusedBefore.id) || focusedBefore).focus({ preventScroll: true });
  }
}

/**
 * Words the question about an attempt that the client will not resend by itself.
 * @param {string} title
 * @returns {Status}
 */
export const question = (title) => ({
  state: 'ask',
  text: `“${title}” is unsettled, and nothing else is sent until you decide. Check your orders first: if it went ` +
    'through and its key has expired, a resend can run it again. Dropping it undoes nothing.',
});

/**
 * @param {string} title
 * @param {import('./client.js').Answer} answer
 * @param {number} charges How often the balance changed.
 * @returns {Status}
 */
export function verdict(title, { status, body }, charges) {
  if (charges > 1) {
    const times = charges === 2 ? 'twice' : `${charges} times`;
    return { state: 'done', alarm: true, text: `“${title}” is settled, but you were charged ${times}. The client saw only one success.` };
  }
  const success = body.status === 'pending' ? 'the order is accepted, and the timeline follows its voucher' : 'it succeeded';
  return { state: 'done', text: `“${title}” is settled: ${status < 300 ? success : String(body.title).toLowerCase()}.` };
}
