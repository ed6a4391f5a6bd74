// Starts the page and joins its parts. To learn the client's half, read client.js instead.

import { join, readBooks, sessionOf } from './api.js';
import { createClient, newKey } from './client.js';
import { startComparisons } from './comparison.js';
import { byId } from './dom.js';
import { titleOf } from './explain.js';
import { effectsOf, openJournal } from './journal.js';
import { startShop } from './shop.js';
import { createStage } from './stage.js';
import { question, showStatus, verdict } from './status.js';
import { openStore } from './store.js';
import { startSupplier } from './supplier.js';
import { readSwitches, startSwitches } from './switches.js';
import { startTimeline } from './timeline.js';

/** @typedef {import('./client.js').Request} Request */

const MEMBER_SAVED_AS = 'pointshop.member';
const RECONNECT_MS = 2000;
const PENDING_MS = 700;
// If the page scrolled sooner, the second tap of a double tap would miss the button.
const REVEAL_MS = 600;

const member = localStorage.getItem(MEMBER_SAVED_AS) || `guest-${newKey().slice(0, 8)}`;
localStorage.setItem(MEMBER_SAVED_AS, member);

/** @type {import('./api.js').Books} */
let books = { balance: 0, products: [], orders: [], entries: [], supplier: { orders: {} } };
/** @type {import('./status.js').Status} What the status bar shows when no request is unsettled. */
let lastResult = { state: 'idle', text: '' };
let askedAbout = '';
let running = 0;
let reading = Promise.resolve();
let nextRead = 0;

const store = openStore('pointshop');
const client = createClient({ member, store, session: sessionOf(member) });
const showTimeline = startTimeline(member);
const journal = openJournal(member, () => showTimeline(journal.stories, books));
const otherTabs = new BroadcastChannel(`pointshop.${member}`);
const stage = createStage(member, store, journal, refresh);
const showHint = startSwitches();
const showSupplier = startSupplier(member, refresh);
const showShop = startShop(member, (request) => {
  setTimeout(revealTimeline, REVEAL_MS);
  run(request, () => stage.confirm(request, readSwitches()));
});

startComparisons();
otherTabs.onmessage = () => refresh().then(() => showResult());
byId('resend').addEventListener('click', () => resumeWith(() => stage.resend(askedAbout, readSwitches())));
byId('drop').addEventListener('click', async () => {
  await client.drop(askedAbout);
  lastResult = { state: 'done', text: 'The saved request was dropped. Your orders show whether it ran.' };
  otherTabs.postMessage('changed');
  await showResult();
});
byId('clear').addEventListener('click', journal.clear);
byId('new-member').addEventListener('click', () => {
  localStorage.removeItem(MEMBER_SAVED_AS);
  location.reload();
});
resumeWith(async () => {
  await refresh();
  return stage.resume(readSwitches());
});

/**
 * Continues with the saved request, if there is one.
 * @param {() => Promise<import('./client.js').Outcome>} send
 */
async function resumeWith(send) {
  try {
    const saved = await client.unsettled();
    await (saved ? run(saved.request, send) : refresh());
  } catch (error) {
    showStatus(failure(error));
  }
}

/**
 * Keeps the status bar up to date while the client sends the request.
 * @param {Request} request
 * @param {() => Promise<import('./client.js').Outcome>} send
 */
async function run(request, send) {
  const title = () => titleOf(request, books.products);
  running++;
  let notSent = '';
  byId('timeline').scrollTop = 0;
  showStatus({ state: 'busy', text: 'Sending. The request is saved with its key, so it is safe to reload.' });
  try {
    const outcome = await send();
    if (outcome.state === 'settled') await refresh(); // Only the statement shows a double charge.
    lastResult = outcome.state === 'settled' ? verdict(title(), outcome, tally(request)) : { state: 'idle', text: '' };
    if (outcome.state === 'blocked') {
      const earlier = titleOf(outcome.attempt.request, books.products);
      notSent = `“${title()}” was not sent`;
      showStatus({ state: 'busy', text: `${notSent}, because “${earlier}” has no known result yet.` });
    }
  } catch (error) {
    lastResult = failure(error);
  }
  running--;
  otherTabs.postMessage('changed');
  await refresh();
  await showResult(notSent);
}

/**
 * Counts how often the latest purchase of this kind changed the balance, and how many successes the client saw.
 * @param {Request} request
 */
function tally({ url, body }) {
  const story = journal.stories.find(({ request }) => request.url === url && request.body === body);
  const effects = effectsOf(journal.stories, books.entries);
  const steps = story ? story.steps : [];
  const successes = steps.filter(({ status, body }) => status && body && (body.first_status || status) < 300);
  return { charges: steps.filter((step) => effects.has(step)).length, told: new Set(successes.map(({ key }) => key)).size };
}

/** On a narrow screen the timeline is below the shop and off the screen, so scroll to it. */
function revealTimeline() {
  const timeline = byId('requests');
  if (timeline.offsetTop > byId('shop').offsetTop) timeline.scrollIntoView();
}

/** When this tab has stopped sending, this shows the last result, or asks about a request that is still unsettled. */
async function showResult(notSent = '') {
  const saved = await client.unsettled().catch(() => undefined);
  if (running > 0) return;
  askedAbout = saved ? saved.key : '';
  showStatus(saved ? question(titleOf(saved.request, books.products), notSent) : lastResult);
}

/** Reads run one at a time, so that old data never replaces newer data. */
function refresh() {
  reading = reading.then(read);
  return reading;
}

function read() {
  clearTimeout(nextRead);
  const endCheck = journal.beginCheck(running === 0);
  return readOrJoin().then(
    (latest) => {
      books = latest;
      byId('away').hidden = true;
      showShop(books);
      showSupplier(books);
      showHint(books.supplier.mishap);
      byId('bench').removeAttribute('aria-busy');
      endCheck(books.entries);
      // The stored response of a voucher order always says "pending". To learn how the order ended, read it again.
      if (books.orders.some(({ status }) => status === 'pending')) nextRead = setTimeout(refresh, PENDING_MS);
    },
    () => {
      byId('away').hidden = false;
      nextRead = setTimeout(refresh, RECONNECT_MS);
    });
}

async function readOrJoin() {
  const found = await readBooks(member);
  if (found.entries.length > 0) return found;
  // The member is new, or the server has come back with an empty database.
  await join(member);
  if (running === 0) journal.clear();
  return readBooks(member);
}

/** @type {(error: unknown) => import('./status.js').Status} */
function failure(error) {
  return { state: 'failed', text: `The page could not continue: ${error}` };
}
