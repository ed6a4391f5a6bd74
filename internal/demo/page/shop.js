// Draws the shop, and turns its buttons into requests.

import { TOP_UP, cancelRequest, grantRequest, orderRequest } from './api.js';
import { newKey } from './client.js';
import { badge, byId, fill, h, points, signed } from './dom.js';

/**
 * @typedef {import('./api.js').Books} Books
 * @typedef {import('./api.js').Entry} Entry
 * @typedef {import('./api.js').Order} Order
 * @typedef {import('./api.js').Product} Product
 */

const PICTURED = ['tumbler', 'eco-bag', 'welcome-coupon', 'coffee-voucher'];
const CHECKOUT_SAVED_AS = 'pointshop.checkout';

/**
 * @param {string} member
 * @param {(request: import('./client.js').Request) => void} confirm
 * @returns {(books: Books) => void} Draws the shop.
 */
export function startShop(member, confirm) {
  const choice = /** @type {HTMLSelectElement} */ (byId('checkout-product'));
  const quantity = /** @type {HTMLSelectElement} */ (byId('checkout-quantity'));
  /** @type {Books | undefined} */
  let books;
  let checkout = localStorage.getItem(CHECKOUT_SAVED_AS) || newCheckout();
  let reference = '';
  const chosen = () => books && books.products.find(({ id }) => id === choice.value);

  byId('member').textContent = member;
  byId('top-up').textContent = `Top up ${points(TOP_UP)}`;
  byId('top-up').addEventListener('click', (event) => {
    // Both clicks of a double click mean the same top-up, so they share a reference.
    if (event.detail < 2 || !reference) reference = `top-up-${newKey().slice(0, 6)}`;
    confirm(grantRequest(member, reference, TOP_UP));
  });
  byId('checkout').addEventListener('change', showCheckout);
  byId('pay').addEventListener('click', () => {
    const product = chosen();
    if (product) confirm(orderRequest(product, Number(quantity.value), checkout));
  });
  byId('new-checkout').addEventListener('click', () => {
    checkout = newCheckout();
    showCheckout();
  });

  return (latest) => {
    books = latest;
    fill('balance', points(books.balance));
    const parcels = books.products.filter((product) => !product.voucher_sku);
    fill('products', ...parcels.map(productCard));
    fill('vouchers', ...books.products.filter((product) => product.voucher_sku).map(productCard));
    fill('orders', ...books.orders.map(orderLine));
    fill('statement', ...books.entries.map(entryLine));

    const picked = choice.value;
    fill('checkout-product', ...parcels.map(({ id, name }) => h('option', { value: id }, name)));
    if (parcels.some(({ id }) => id === picked)) choice.value = picked;
    showCheckout();
  };

  function showCheckout() {
    const product = chosen();
    const total = product ? points(product.price * Number(quantity.value)) : '';
    const paid = books && books.orders.find((order) => order.checkout_id === checkout);
    fill('checkout-state', h('code', {}, checkout), paid ? badge('good', 'Paid') : badge('plain', 'Not paid'));
    fill('pay', paid ? 'Pay again' : `Pay ${total}`);
  }

  /** @param {Product} product */
  function productCard(product) {
    const { id, name } = product;
    return h('li', {},
      h('img', { src: `/demo/page/${PICTURED.includes(id) ? id : 'icon'}.svg`, alt: '', width: '56', height: '56' }),
      h('div', {},
        h('strong', {}, name),
        h('span', {}, `${points(product.price)} points`),
        product.once_per_member && h('small', {}, 'Once per member'),
        product.stock === 0 && h('small', {}, 'Sold out')),
      h('button', { id: `buy-${id}`, class: 'primary', 'aria-label': `Buy now: ${name}`, click: () => confirm(orderRequest(product, 1)) }, 'Buy now'));
  }

  /** @param {Order} order */
  function orderLine(order) {
    // The status has the same id as the button that it replaces, so it gets the button's focus.
    const id = `order-${order.id}`;
    return h('li', {},
      h('div', {},
        h('span', {}, `${order.quantity} × ${order.product_name}`),
        h('small', {}, order.id),
        order.voucher ? h('code', {}, order.voucher.code) : false),
      order.status === 'placed'
        ? h('button', { id, 'aria-label': `Cancel order ${order.id}`, click: () => confirm(cancelRequest(order)) }, 'Cancel')
        : h('span', { id, tabindex: '-1', class: 'badge plain' }, order.status));
  }
}

/** @param {Entry} entry */
function entryLine(entry) {
  return h('li', {},
    h('div', {}, h('span', { class: 'kind' }, entry.kind), h('small', {}, entry.reference || entry.order_id || '')),
    h('div', { class: 'amount' }, h('strong', {}, signed(entry.amount)), h('small', {}, points(entry.balance_after))));
}

/** A checkout keeps its id until the member starts another checkout. This is why the id works as a business key. */
function newCheckout() {
  const id = `cart-${newKey().slice(0, 6)}`;
  localStorage.setItem(CHECKOUT_SAVED_AS, id);
  return id;
}
