// The switches for what goes wrong, and a suggestion of what to try with them.

import { byId, fill, h } from './dom.js';

/** @typedef {Record<'lose' | 'timeout' | 'double' | 'tab' | 'day' | 'bug', boolean>} Switches */

const SAVED_AS = 'pointshop.switches';

/** Sets the switches as they were before a reload, and keeps the hint in step with them. */
export function startSwitches() {
  const saved = JSON.parse(sessionStorage.getItem(SAVED_AS) || 'null');
  if (saved) {
    for (const name of Object.keys(readSwitches())) box(name).checked = Boolean(saved[name]);
  }
  byId('switches').addEventListener('change', () => {
    sessionStorage.setItem(SAVED_AS, JSON.stringify(readSwitches()));
    showHint();
  });
  showHint();
}

/** @returns {Switches} */
export function readSwitches() {
  const on = (/** @type {string} */ name) => box(name).checked;
  return { lose: on('lose'), timeout: on('timeout'), double: on('double'), tab: on('tab'), day: on('day'), bug: on('bug') };
}

/** @param {string} name */
function box(name) {
  return /** @type {HTMLInputElement} */ (byId(`switch-${name}`));
}

function showHint() {
  fill('hint', h('strong', {}, 'Try this'), h('span', {}, hintFor(readSwitches())));
}

/** @param {Switches} on */
function hintFor(on) {
  if (on.day) return 'Press “Buy now”, and resend when asked. Then do the same with a new checkout, whose business key never expires.';
  if (on.bug && (on.lose || on.timeout || on.double)) return 'Press “Buy now” and count the debits. Then pay a new checkout, where the business key covers for the bug.';
  if (on.tab) return 'Pay a new checkout: two keys, but one business key. Then press “Buy now” on the tumbler, which has no business key.';
  if (on.bug) return 'This bug hides until something is sent twice. Switch on “Lose the answer” too, then press “Buy now”.';
  if (on.timeout) return 'Press “Buy now”. The order is still running when the client resends, so the resend is told to wait.';
  if (on.double) return 'Press “Buy now” once. The page taps twice for you, and both taps carry the same key.';
  if (on.lose) return 'Press “Buy now” on the tumbler and watch the timeline. Next, add “New key per attempt” and buy again.';
  return 'Nothing will go wrong. Buy the coupon twice to meet a business key, or switch on a mishap.';
}
