// The client's half of an idempotent POST. Copy it together with store.js.
//
// An attempt is one request and its key. A member has at most one unsettled
// attempt. It is saved before it is sent, and whatever happens next resends that
// same request under that same key, until an answer says how it ended.

/**
 * @typedef {{url: string, body: string}} Request
 * @typedef {{key: string, request: Request, madeAt: number, copies: number, settled: boolean}} Attempt
 * @typedef {{status: number, body: any, retryAfter: number}} Answer Status 0 means that none came.
 *
 * @typedef {object} Store Storage that outlives a reload and is shared by all tabs.
 * @property {<T extends Attempt | undefined>(member: string, change: (saved?: Attempt) => T) => Promise<T>} update
 *   Replaces the member's attempt in one atomic step, and resolves once that is saved.
 *
 * @typedef {{state: 'settled', answer: Answer} // a success or a refusal: show it
 *   | {state: 'unsettled', attempt: Attempt}   // the outcome is unknown: ask the member to resend or drop it
 *   | {state: 'blocked', attempt: Attempt}     // nothing was sent, since this other attempt is unsettled
 *   | {state: 'none'}                          // nothing is left to send, perhaps thanks to another tab
 * } Outcome
 *
 * @typedef {object} Options
 * @property {string} member
 * @property {Store} store
 * @property {(renew: boolean) => Promise<string>} token This member's token; after a 401, renew asks for a sign-in.
 * @property {(url: string, init: RequestInit) => Promise<Response>} [fetch]
 * @property {() => number} [now]
 * @property {(ms: number) => Promise<void>} [wait]
 */

// Far less than the 24 hours for which the server keeps a key. After those, a resend would run afresh.
const RESEND_FOR_MS = 5 * 60 * 1000;
// A quick server settles the first tap before the second one lands.
const DOUBLE_TAP_MS = 500;
// Longer than the server's own deadline, so that its answer has time to arrive.
const TIMEOUT_MS = 15 * 1000;
const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 15 * 1000;

/** @param {Options} options */
export function createClient({ member, store, token, fetch = self.fetch, now = Date.now, wait = sleep }) {
  return { confirm, resume, resend, drop, unsettled };

  /**
   * Call this when the member confirms. If the attempt cannot be saved, it rejects and sends nothing.
   * @param {Request} request
   * @returns {Promise<Outcome>}
   */
  async function confirm(request) {
    const fresh = { key: newKey(), request, madeAt: now(), copies: 0, settled: false };
    const attempt = await store.update(member, (saved) => {
      if (!saved) return fresh;
      const doubleTap = same(saved.request, request) && Math.abs(fresh.madeAt - saved.madeAt) < DOUBLE_TAP_MS;
      return !saved.settled || doubleTap ? saved : fresh;
    });
    return same(attempt.request, request) ? deliver(attempt, fresh.madeAt) : { state: 'blocked', attempt };
  }

  /**
   * Call this when the app starts. An old attempt comes back unsettled, and is not sent.
   * @returns {Promise<Outcome>}
   */
  async function resume() {
    const attempt = await unsettled();
    return attempt ? deliver(attempt, attempt.madeAt) : { state: 'none' };
  }

  /**
   * Resends an attempt however old it is. Only the member may ask for that.
   * @param {string} key
   * @returns {Promise<Outcome>}
   */
  async function resend(key) {
    const attempt = await unsettled();
    return attempt && attempt.key === key ? deliver(attempt, now()) : { state: 'none' };
  }

  /**
   * Forgets an attempt, which undoes nothing on the server. Only the member may ask for that.
   * @param {string} key
   */
  async function drop(key) {
    await amend(key, () => undefined);
  }

  async function unsettled() {
    const saved = await store.update(member, (unchanged) => unchanged);
    return saved && !saved.settled ? saved : undefined;
  }

  /**
   * @param {Attempt} attempt
   * @param {number} askedAt When the member last asked for it.
   * @returns {Promise<Outcome>}
   */
  async function deliver({ key, request }, askedAt) {
    let bearer = await token(false);
    for (let tries = 0; ; tries++) {
      // The clock is read after every wait, since a device can sleep through one.
      if (Math.abs(now() - askedAt) > RESEND_FOR_MS) break;
      if (!(await amend(key, (saved) => ({ ...saved, copies: saved.copies + 1 })))) break;

      const answer = await send(key, request, bearer);
      const meaning = meaningOf(answer);
      if (meaning !== 'unknown') {
        // A rejection speaks only for its own copy. Another copy may have run.
        const settles = (/** @type {Attempt} */ saved) => meaning === 'final' || saved.copies === 1;
        const after = await amend(key, (saved) => (settles(saved) ? { ...saved, settled: true } : saved));
        if (meaning === 'final' || (after && after.settled)) return { state: 'settled', answer };
        break;
      }
      if (answer.retryAfter > RESEND_FOR_MS) break;
      // The jitter keeps clients that failed together from returning together.
      await wait(answer.retryAfter + Math.random() * Math.min(FIRST_BACKOFF_MS * 2 ** tries, MAX_BACKOFF_MS));
      bearer = await token(answer.status === 401);
    }
    const attempt = await unsettled();
    return attempt && attempt.key === key ? { state: 'unsettled', attempt } : { state: 'none' };
  }

  /**
   * Changes the saved attempt only if it is still this one: another tab may have moved on.
   * @param {string} key
   * @param {(saved: Attempt) => Attempt | undefined} change
   */
  async function amend(key, change) {
    const after = await store.update(member, (saved) => (saved && saved.key === key ? change(saved) : saved));
    return after && after.key === key ? after : undefined;
  }

  /**
   * @param {string} key
   * @param {Request} request
   * @param {string} bearer
   * @returns {Promise<Answer>}
   */
  async function send(key, { url, body }, bearer) {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), TIMEOUT_MS);
    const headers = { Authorization: `Bearer ${bearer}`, 'Content-Type': 'application/json', 'Idempotency-Key': key };
    try {
      const response = await fetch(url, { method: 'POST', headers, body, redirect: 'error', signal: timeout.signal });
      const after = response.headers.get('Retry-After') || '0'; // seconds, or a date
      const retryAfter = /^\d+$/.test(after) ? Number(after) * 1000 : Math.max(0, Date.parse(after) - now()) || 0;
      return { status: response.status, body: await response.json().catch(() => null), retryAfter };
    } catch {
      return { status: 0, body: null, retryAfter: 0 };
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * Only the shop's own JSON is believed: a proxy's 404 or a Wi-Fi portal's 200 says nothing of the order.
 * @param {{status: number, body: any}} answer
 * @returns {'final' | 'rejected' | 'unknown'} A rejection is a 400, 403 or the like, which the shop did not run.
 */
export function meaningOf({ status, body }) {
  if (!body || status === 401 || status >= 500) return 'unknown';
  if (status >= 200 && status < 300) return 'final';
  if (body.retryable !== false) return 'unknown';
  return status === 409 || status === 422 ? 'final' : 'rejected';
}

/** 128 random bits. Unlike crypto.randomUUID, this works on plain HTTP too. */
export function newKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** @type {(ms: number) => Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @type {(a: Request, b: Request) => boolean} */
const same = (a, b) => a.url === b.url && a.body === b.body;
