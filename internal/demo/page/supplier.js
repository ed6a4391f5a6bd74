// Draws the supplier's switches, and the shop's calls to the supplier.

import { setSupplierMishap } from './api.js';
import { badge, byId, count, h, signed } from './dom.js';

/** @type {Record<string, string>} */
const REFUND_CAUSES = {
  supplier_refused: 'The supplier gave a final refusal, so no voucher exists.',
  operator: 'An operator confirmed with the supplier that no voucher exists.',
  supplier_unavailable: 'The shop stopped waiting, and the supplier promised never to issue this voucher.',
};

/**
 * @param {string} member
 * @param {() => Promise<void>} refresh
 * @returns {(books: import('./api.js').Books) => void} Sets the switches to match the server.
 */
export function startSupplier(member, refresh) {
  const switches = byId('supplier');
  let saving = 0;
  switches.addEventListener('change', async ({ target }) => {
    saving++;
    // If this fails, the refresh puts the switch back.
    await setSupplierMishap(member, /** @type {HTMLInputElement} */ (target).value).catch(() => undefined);
    saving--;
    await refresh();
  });
  return ({ supplier }) => {
    switches.hidden = !supplier.mishap;
    if (saving > 0) return;
    for (const input of switches.querySelectorAll('input')) input.checked = input.value === supplier.mishap;
  };
}

/**
 * Returns the timeline's line for what happened after a voucher order committed.
 * @param {import('./api.js').Order} order
 * @param {import('./api.js').Books['supplier']} supplier
 */
export function supplierLine(order, supplier) {
  const { tone, title, why } = outcomeOf(order);
  const seen = supplier.orders[order.id];
  return h('li', { class: `step supplier ${tone}` },
    h('div', { class: 'step-head' }, h('strong', {}, 'The shop calls the supplier'), badge(tone, title)),
    h('ol', { class: 'calls' }, ...(seen ? seen.calls : []).map(({ label, result }) => h('li', {}, `${label} → `, h('strong', {}, result)))),
    h('p', {}, why, seen ? ` The supplier has issued ${count(seen.vouchers, 'voucher')} for this order.` : false));
}

/** @type {(order: import('./api.js').Order) => {tone: import('./dom.js').Tone, title: string, why: string}} */
function outcomeOf({ status, cancel_reason: reason, total }) {
  if (status === 'pending') {
    return { tone: 'unknown', title: 'Pending', why: 'The voucher may exist, so the points stay debited. A worker picks up each pending order and calls again, with a longer wait each time.' };
  }
  if (status === 'delivered') {
    return { tone: 'good', title: 'Delivered', why: 'Every call for this order has the same reference. The supplier uses it as an idempotency key.' };
  }
  return { tone: 'plain', title: `Refunded ${signed(total)}`, why: REFUND_CAUSES[String(reason)] };
}
