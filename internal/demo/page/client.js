// The client's half of an idempotent POST. Copy this file together with store.js.
//
// When the member confirms, the client makes an idempotency key, and saves it with the request.
// Only then does it send the request. After a lost response, a double tap or a reload, it resends
// the saved request with the same key.
//
// A request is "settled" when a response has told the client how it ended. A member has at most
// one unsettled request, and the client sends no other request until that one is settled or dropped.

/**
 * @typedef {{url: string, body: string, type?: string}} Request The type is the Content-Type. Its default is JSON.
 * @typedef {{key: string, request: Request, madeAt: number, copies: number, settled: boolean}} SavedRequest
 *   copies counts how many times the request was sent, by all tabs together.
 * @typedef {{status: number, headers: Headers, body: any}} ParsedResponse
 *   Status 0 means that no response came. A JSON body is parsed, and any other body is text.
 *
 * @typedef {'final'  // This is the result of the request: a success or a refusal.
 *   | 'rejected'     // This copy did not run, and a resend will not help.
 *   | 'unknown'      // The request may have run, or may still run.
 * } Meaning
 *
 * @typedef {object} Store Storage that survives a reload, and that all tabs share.
 * @property {<T extends SavedRequest | undefined>(member: string, change: (saved?: SavedRequest) => T) => Promise<T>} update
 *   Replaces the member's saved request in one atomic step. It resolves when the change is saved.
 *
 * @typedef {{state: 'settled', succeeded: boolean, answer: ParsedResponse} // Show the result.
 *   | {state: 'unsettled', attempt: SavedRequest, answer?: ParsedResponse} // Ask the member whether to resend it or drop it.
 *   | {state: 'blocked', attempt: SavedRequest} // Nothing was sent, because this earlier request is unsettled.
 *   | {state: 'none', answer?: ParsedResponse}  // There is nothing to send. Another tab may have settled or dropped it.
 * } Outcome The field answer holds the latest response, and the field attempt holds the saved request.
 *
 * @typedef {object} Options
 * @property {string} member
 * @property {Store} store
 * @property {(renew: boolean) => Promise<{member: string, authorization: string} | undefined>} session
 *   Returns who is signed in now, and their Authorization header. renew is true after a 401: ask the member to sign in again.
 * @property {(response: ParsedResponse) => Meaning} [meaningOf] Set this if your API's responses follow other rules.
 * @property {(url: string, init: RequestInit) => Promise<Response>} [fetch]
 * @property {() => number} [now]
 * @property {(ms: number) => Promise<void>} [wait]
 */

// The client stops resending after this time, because the member may no longer want the request to run.
const RESEND_FOR_MS = 5 * 60 * 1000;
// A fast server can settle the first tap before the second tap happens. Taps this close together share one key.
const DOUBLE_TAP_MS = 500;
// This is longer than the server's own deadline, so that the server's response has time to arrive.
const TIMEOUT_MS = 15 * 1000;
const FIRST_BACKOFF_MS = 500;
const MAX_BACKOFF_MS = 15 * 1000;

// This replaces a request that the member has dropped. Without it, a dropped request would look
// the same as storage that the browser has cleared, and updateSaved would bring the request back.
const DROPPED = { key: '', request: { url: '', body: '' }, madeAt: 0, copies: 0, settled: true };

/** @param {Options} options */
export function createClient({ member, store, session, meaningOf: classify = meaningOf, fetch = self.fetch, now = Date.now, wait = sleep }) {
  return { confirm, resume, resend, drop, unsettled };

  /**
   * Call this when the member confirms. If the request cannot be saved, the promise is rejected and nothing is sent.
   * @param {Request} request
   * @returns {Promise<Outcome>}
   */
  async function confirm(request) {
    const fresh = { key: newKey(), request, madeAt: now(), copies: 0, settled: false };
    const current = await store.update(member, (saved) => {
      if (!saved) return fresh;
      const doubleTap = same(saved.request, request) && Math.abs(fresh.madeAt - saved.madeAt) < DOUBLE_TAP_MS;
      return !saved.settled || doubleTap ? saved : fresh;
    });
    // A new tap resends the saved request only if that request is recent. Later, the member may mean a second purchase.
    const sameIntent = same(current.request, request) && Math.abs(fresh.madeAt - current.madeAt) <= RESEND_FOR_MS;
    return sameIntent ? sendUntilSettled(current, fresh.madeAt) : { state: 'blocked', attempt: current };
  }

  /**
   * Call this when the app starts. It resends a recent unsettled request. It returns an old one without sending it.
   * @returns {Promise<Outcome>}
   */
  async function resume() {
    const saved = await unsettled();
    return saved ? sendUntilSettled(saved, saved.madeAt) : { state: 'none' };
  }

  /**
   * Resends the saved request, even if it is old. Call this only when the member asks for it.
   * @param {string} key
   * @returns {Promise<Outcome>}
   */
  async function resend(key) {
    const saved = await unsettled();
    return saved && saved.key === key ? sendUntilSettled(saved, now()) : { state: 'none' };
  }

  /**
   * Forgets the saved request. This undoes nothing on the server. Call this only when the member asks for it.
   * @param {string} key
   */
  async function drop(key) {
    await store.update(member, (saved) => (saved && saved.key === key ? DROPPED : saved));
  }

  /** Returns the member's unsettled request, if there is one. */
  async function unsettled() {
    const saved = await store.update(member, (unchanged) => unchanged);
    return saved && !saved.settled ? saved : undefined;
  }

  /**
   * @param {SavedRequest} current
   * @param {number} askedAt When the member last asked for this request.
   * @returns {Promise<Outcome>}
   */
  async function sendUntilSettled(current, askedAt) {
    /** @type {ParsedResponse | undefined} */
    let lastReceived;
    for (let attempts = 0, status = 0; ; attempts++) {
      // A key belongs to one member. If the client sent it as another member, the server
      // would see a new request, and that member would pay too.
      const signedIn = await session(status === 401).catch(() => undefined);
      if (!signedIn || signedIn.member !== member) break;
      // A device can go to sleep during a wait, so read the clock before every attempt.
      if (Math.abs(now() - askedAt) > RESEND_FOR_MS) break;
      const counted = await updateSaved(current, (saved) => ({ ...saved, copies: saved.copies + 1 }));
      if (!counted) break;
      current = counted;

      const response = await send(current, signedIn.authorization);
      status = response.status;
      if (status !== 0) lastReceived = response;
      const meaning = classify(response);
      if (meaning !== 'unknown') {
        // A rejection says only that this copy did not run. It settles the request only if no other copy was sent.
        const settles = (/** @type {SavedRequest} */ saved) => meaning === 'final' || saved.copies === 1;
        const after = await updateSaved(current, (saved) => (settles(saved) ? { ...saved, settled: true } : saved));
        if (settles(after || current)) return { state: 'settled', succeeded: succeeded(response), answer: response };
        break;
      }
      const atLeast = retryAfter(response.headers, now());
      if (atLeast > RESEND_FOR_MS) break;
      // The wait has a random part (jitter), so that clients that failed together do not all resend together.
      await wait(atLeast + Math.random() * Math.min(FIRST_BACKOFF_MS * 2 ** attempts, MAX_BACKOFF_MS));
    }
    const left = await updateSaved(current, (saved) => saved);
    return left && !left.settled ? { state: 'unsettled', attempt: left, answer: lastReceived } : { state: 'none', answer: lastReceived };
  }

  /**
   * Changes the saved request. It returns undefined if the request has been dropped, or if a newer one has replaced it.
   *
   * The order may already be paid, so trouble with the store must not stop the client. If the browser has
   * cleared the store, the request is saved again. If the store fails, the client uses its copy in memory.
   * @param {SavedRequest} current
   * @param {(saved: SavedRequest) => SavedRequest} change
   */
  async function updateSaved(current, change) {
    const after = await store.update(member, (saved = current) => (saved.key === current.key ? change(saved) : saved))
      .catch(() => change(current));
    return after.key === current.key ? after : undefined;
  }

  /**
   * @param {SavedRequest} saved
   * @param {string} authorization
   * @returns {Promise<ParsedResponse>}
   */
  async function send({ key, request: { url, body, type = 'application/json' } }, authorization) {
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), TIMEOUT_MS);
    const headers = { Authorization: authorization, 'Content-Type': type, 'Idempotency-Key': key };
    try {
      const response = await fetch(url, { method: 'POST', headers, body, redirect: 'error', signal: timeout.signal });
      const text = await response.text();
      const json = text !== '' && hasType(response.headers, 'json');
      return { status: response.status, headers: response.headers, body: json ? JSON.parse(text) : text };
    } catch {
      return { status: 0, headers: new Headers(), body: '' }; // An incomplete response counts as no response.
    } finally {
      clearTimeout(timer);
    }
  }
}

/**
 * Decides what a response means. It fits the shop, and any handler behind the shop's middleware.
 *
 * A proxy or a Wi-Fi sign-in page can respond in place of the server, even with a 2xx. So the client
 * trusts a success at once only if it is a 200 or a 201 with data in JSON. After any other success, it
 * resends. If that success did come from the server, the resend gets it again, marked as a replay.
 *
 * A redirect never settles a request, because fetch hides its headers. So your server should
 * respond to a POST with 201, and not with 303.
 * @param {ParsedResponse} response
 * @returns {Meaning}
 */
export function meaningOf({ status, headers, body }) {
  if (headers.get('Idempotent-Replayed') === 'true') return 'final';
  if ((status === 200 || status === 201) && hasData(body)) return 'final';
  if (status < 400 || status >= 500 || [401, 408, 423, 425, 429].includes(status) || hasType(headers, 'html')) return 'unknown';

  const retryable = body ? body.retryable : undefined;
  if (retryable === false && (status === 409 || status === 422)) return 'final';
  return retryable || status === 409 ? 'unknown' : 'rejected'; // A 409 may mean that another copy is still running.
}

/**
 * When the stored response has expired, the server sends a 422, even if the request succeeded.
 * The field first_status then holds the status of the first response.
 * @param {ParsedResponse} response
 */
function succeeded({ status, body }) {
  return (body && body.code === 'idempotency_key_expired' ? body.first_status : status) < 400;
}

/**
 * Returns the wait that Retry-After asks for, in milliseconds. The header holds either seconds or a date.
 * @type {(headers: Headers, now: number) => number}
 */
function retryAfter(headers, now) {
  const after = headers.get('Retry-After') || '0';
  return /^\d+$/.test(after) ? Number(after) * 1000 : Math.max(0, Date.parse(after) - now) || 0;
}

/** Returns 128 random bits as text. It does not use crypto.randomUUID, which is missing on a page served over plain HTTP. */
export function newKey() {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}

/** @type {(ms: number) => Promise<void>} */
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** @type {(body: unknown) => boolean} */
const hasData = (body) => typeof body === 'object' && body !== null && Object.keys(body).length > 0;

/** @type {(headers: Headers, word: string) => boolean} */
const hasType = (headers, word) => String(headers.get('Content-Type')).toLowerCase().includes(word);

/** @type {(a: Request, b: Request) => boolean} */
const same = (a, b) => a.url === b.url && a.body === b.body;
