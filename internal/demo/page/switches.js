// The switches for what goes wrong, and a suggestion of what to try with them.

import { byId, fill, h } from './dom.js';

/** @typedef {Record<'lose' | 'timeout' | 'double' | 'tab' | 'day' | 'bug', boolean>} Switches */

const SAVED_AS = 'pointshop.switches';

/** @type {Record<string, string>} The hint for each setting of the supplier. */
const SUPPLIER_HINTS = {
  lose_answer: 'The supplier loses its first response. Buy the voucher: the shop asks again, and there is still one voucher.',
  late: 'The supplier gets the first request late. Buy the voucher: the shop asks again, and there is still one voucher.',
  refuse: 'The supplier refuses. Buy the voucher, and watch the points come back.',
  down: 'The supplier is down. Buy the voucher: it stays pending, with the points debited, until the supplier works again.',
  silent: 'Buy the voucher. This demo gives up in seconds, not 15 minutes. It refunds when the supplier promises never to issue the voucher.',
};

/**
 * Sets the switches as they were before a reload, and updates the hint when they change.
 * @returns {(supplier?: string) => void} Tells the hint what the supplier is set to do.
 */
export function startSwitches() {
  let supplier = 'none';
  const showHint = () => fill('hint', h('strong', {}, 'Try this'), h('span', {}, hintFor(readSwitches(), supplier)));

  const saved = JSON.parse(sessionStorage.getItem(SAVED_AS) || 'null');
  if (saved) {
    for (const name of Object.keys(readSwitches())) box(name).checked = Boolean(saved[name]);
  }
  byId('switches').addEventListener('change', () => {
    sessionStorage.setItem(SAVED_AS, JSON.stringify(readSwitches()));
    showHint();
  });
  showHint();
  return (latest = 'none') => {
    supplier = latest;
    showHint();
  };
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

/** @type {(on: Switches, supplier: string) => string} */
function hintFor(on, supplier) {
  if (on.day && on.bug) return 'Press “Buy now”, and resend when asked. The shop still knows the old key, but the resend carries a new one.';
  if (on.day) return 'Press “Buy now”, and resend when asked. The stored response has expired, but the shop still knows the key. It charges once.';
  if (on.bug && (on.lose || on.timeout || on.double)) return 'Press “Buy now” and count the debits. Then pay a new checkout, where the business key stops the second debit.';
  if (on.tab) return 'Pay a new checkout: the two tabs share its business key. Then press “Buy now” on the tumbler, which has no business key.';
  if (on.bug) return 'This bug shows only when a request is resent. Switch on “Lose the response” too, and press “Buy now”.';
  if (on.timeout) return 'Press “Buy now”. The order is still running when the client resends, so the resend is told to wait.';
  if (on.double) return 'Press “Buy now” once. The page taps twice for you, and both taps carry the same key.';
  if (on.lose) return 'Press “Buy now” on the tumbler and watch the timeline. Next, add “New key per attempt” and buy again.';
  return SUPPLIER_HINTS[supplier] || 'Nothing will go wrong. Buy the coupon twice to see a business key at work, or switch on a failure.';
}
