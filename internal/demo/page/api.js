// The page's calls to the shop's API, and the requests that the page gives to client.js.

/**
 * @typedef {import('./client.js').Request} Request
 * @typedef {{id: string, name: string, price: number, stock: number, once_per_member: boolean,
 *   voucher_sku?: string}} Product
 * @typedef {{id: string, checkout_id: string | null, product_name: string, quantity: number, total: number,
 *   status: string, cancel_reason: string | null, ship_to: object | null, voucher?: {code: string}}} Order
 * @typedef {{id: string, kind: string, amount: number, balance_after: number, reference?: string,
 *   order_id?: string}} Entry
 * @typedef {{mishap?: string, orders: Record<string, {calls: {label: string, result: string}[], vouchers: number}>}} Supplier
 * @typedef {{balance: number, products: Product[], orders: Order[], entries: Entry[], supplier: Supplier}} Books
 *   Everything that the page reads from the server. Each list has its newest item first.
 */

export const TOP_UP = 5000;
const WELCOME = 20000;
const TIMEOUT_MS = 12 * 1000;

/**
 * A top-up is an operator's request. Only a demo would give a page the operator's token.
 * @type {(member: string, url: string) => string}
 */
export const tokenFor = (member, url) => (url.startsWith('/v1/admin/') ? 'demo-admin' : `demo-member-${member}`);

/** @type {(member: string) => import('./client.js').Options['session']} On this page, the member never changes. */
export const sessionOf = (member) => async () => ({ member, authorization: `Bearer ${tokenFor(member, '/')}` });

/** @type {(product: Product, quantity: number, checkout?: string) => Request} */
export const orderRequest = (product, quantity, checkout) => ({
  url: '/v1/orders',
  body: JSON.stringify({
    product_id: product.id,
    quantity,
    address_id: product.voucher_sku ? undefined : 'home',
    expected_unit_price: product.price,
    checkout_id: checkout,
  }),
});

/** @type {(order: Order) => Request} */
export const cancelRequest = (order) => ({ url: `/v1/orders/${order.id}/cancel`, body: '{}' });

/** @type {(member: string, reference: string, amount: number) => Request} */
export const grantRequest = (member, reference, amount) => ({
  url: `/v1/admin/members/${member}/grants`,
  body: JSON.stringify({ reference, amount }),
});

/**
 * Returns the kind of entry that the request adds to the member's statement when it runs.
 * @param {Request} request
 */
export function kindOf({ url }) {
  if (url.endsWith('/grants')) return 'grant';
  return url.endsWith('/cancel') ? 'refund' : 'debit';
}

/**
 * @param {string} member
 * @returns {Promise<Books>}
 */
export async function readBooks(member) {
  // Read the orders first. If they show a refund, the balance that is read afterwards includes that refund.
  const orders = await list(member, '/v1/orders');
  const [points, products, entries, supplier] = await Promise.all([
    call(member, 'GET', '/v1/points'),
    list(member, '/v1/products'),
    list(member, '/v1/points/entries'),
    call(member, 'GET', '/demo/supplier'),
  ]);
  // A comparison puts its own products on sale while it runs. The page hides them.
  const onSale = products.filter((product) => !product.id.startsWith('comparison-'));
  return { balance: points.balance, products: onSale, orders, entries, supplier };
}

/**
 * Gives a member an address and points. Both steps are safe to repeat.
 * @param {string} member
 */
export async function join(member) {
  const address = { recipient: 'Demo member', phone: '000-0000', line1: '1 Demo Street', postal_code: '00000' };
  await call(member, 'PUT', '/v1/addresses/home', JSON.stringify(address));
  const { url, body } = grantRequest(member, 'welcome', WELCOME);
  await call(member, 'POST', url, body, { 'Idempotency-Key': `welcome-${member}` });
}

/** @type {(member: string, url: string, key: string) => Promise<void>} */
export const expireKey = (member, url, key) =>
  call(member, 'DELETE', `/demo/keys/${key}`, undefined, { Authorization: `Bearer ${tokenFor(member, url)}` });

/** @type {(member: string, mishap: string) => Promise<void>} */
export const setSupplierMishap = (member, mishap) => call(member, 'PUT', '/demo/supplier', JSON.stringify({ mishap }));

/**
 * @type {(member: string, url: string, name: string) =>
 *   Promise<{steps: import('./lanes.js').Statement[], keys: import('./lanes.js').KeyRow[]}>}
 */
export const readTrace = (member, url, name) =>
  call(member, 'GET', `/demo/traces/${name}`, undefined, { Authorization: `Bearer ${tokenFor(member, url)}` });

/**
 * @param {string} member
 * @param {string} path
 * @returns {Promise<any[]>}
 */
async function list(member, path) {
  let page = await call(member, 'GET', `${path}?limit=100`);
  const items = page.items;
  while (page.next_cursor) {
    page = await call(member, 'GET', `${path}?limit=100&cursor=${encodeURIComponent(page.next_cursor)}`);
    items.push(...page.items);
  }
  return items;
}

/**
 * @param {string} member
 * @param {string} method
 * @param {string} url
 * @param {string} [body]
 * @param {Record<string, string>} [extra] More headers.
 */
async function call(member, method, url, body, extra) {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), TIMEOUT_MS);
  const headers = { Authorization: `Bearer ${tokenFor(member, url)}`, ...extra };
  try {
    const response = await fetch(url, { method, headers, body, cache: 'no-store', signal: timeout.signal });
    if (!response.ok) throw new Error(`${method} ${url} responded with ${response.status}`);
    return response.status === 204 ? undefined : await response.json();
  } finally {
    clearTimeout(timer);
  }
}
