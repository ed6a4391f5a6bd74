// Causes the failures that the switches ask for. It gives the real client.js another
// fetch, clock and storage, so client.js needs no code for the demo.

import { expireKey, readTrace, sessionOf, tokenFor } from './api.js';
import { createClient, newKey, sleep } from './client.js';

/**
 * @typedef {import('./client.js').Outcome} Outcome
 * @typedef {import('./client.js').Request} Request
 * @typedef {import('./client.js').Store} Store
 * @typedef {import('./journal.js').Story} Story
 * @typedef {import('./switches.js').Switches} Switches
 *
 * @typedef {object} Scene What will happen to the requests that follow one press of a button.
 * @property {string[]} mishaps The Demo-Mishap headers of the next requests.
 * @property {boolean} offline Every response is lost until a day has passed.
 * @property {boolean} buggy Each resend gets a new key.
 * @property {boolean} joined An earlier tap already sent this request, so its failures have already happened.
 * @property {Promise<unknown>} previous The next request waits for this.
 * @property {Story} [story]
 */

const DAY_MS = 24 * 60 * 60 * 1000;
// The client would resend sooner, but a person needs time to read, or to reload.
const MIN_PAUSE_MS = 2000;

/**
 * @param {string} member
 * @param {Store} store
 * @param {import('./journal.js').Journal} journal
 * @param {() => void} onResponse
 */
export function createStage(member, store, journal, onResponse) {
  const daysPassed = () => Number(localStorage.getItem('pointshop.days'));
  const now = () => Date.now() + daysPassed() * DAY_MS;

  return {
    /** @type {(request: Request, switches: Switches) => Promise<Outcome>} */
    async confirm(request, switches) {
      const scene = sceneWithoutFailures(switches);
      if (switches.timeout) scene.mishaps.push('timeout');
      if (switches.lose) scene.mishaps.push('lose-response');
      scene.offline = switches.day;

      const taps = switches.double ? ['First tap', 'Second tap'] : ['First send'];
      const [outcome] = await Promise.all(taps.map((who) => clientIn(scene, who).confirm(request)));
      if (switches.tab && scene.story && !scene.joined) await clientIn(scene, 'Second tab', privateStore()).confirm(request);
      return outcome;
    },

    /** @type {(switches: Switches) => Promise<Outcome>} */
    resume: (switches) => clientIn(sceneWithoutFailures(switches), 'Resend on opening').resume(),

    /** @type {(key: string, switches: Switches) => Promise<Outcome>} */
    resend: (key, switches) => clientIn(sceneWithoutFailures(switches), 'Resend, as you asked').resend(key),
  };

  /**
   * @param {Scene} scene
   * @param {string} who How the timeline names this client's first request.
   */
  function clientIn(scene, who, storage = store) {
    let sent = 0;
    return createClient({
      member,
      store: storage,
      now,
      session: sessionOf(member),
      fetch(url, init) {
        const name = sent++ === 0 ? who : 'Resend';
        // If a second tap arrived first, it would hide the failure. So it waits for a request that is meant to fail.
        const meantToFail = scene.offline || scene.mishaps.length > 0;
        const response = scene.previous.then(() => transmit(scene, name, url, init));
        if (meantToFail) scene.previous = response.catch(() => undefined);
        return response;
      },
      async wait(ms) {
        await sleep(Math.max(ms, MIN_PAUSE_MS));
        if (scene.offline) scene.previous = scene.previous.then(() => passDay(scene));
        await scene.previous;
      },
    });
  }

  /**
   * Sends one request with the scene's next failure, and records it in the journal.
   * @param {Scene} scene
   * @param {string} who
   * @param {string} url
   * @param {RequestInit} init
   */
  async function transmit(scene, who, url, init) {
    const headers = new Headers(init.headers);
    let key = String(headers.get('Idempotency-Key'));
    if (!scene.story) {
      scene.story = journal.storyOf(key, { url, body: String(init.body) });
      if (scene.story.steps.length > 0) Object.assign(scene, { joined: true, mishaps: [], offline: false });
    }
    if (scene.buggy && scene.story.steps.length > 0) key = newKey();
    const mishap = scene.mishaps.shift() || (scene.offline && 'lose-response');
    if (mishap) headers.set('Demo-Mishap', mishap);
    headers.set('Idempotency-Key', key);
    headers.set('Authorization', `Bearer ${tokenFor(member, url)}`);

    const step = journal.addStep(scene.story, scene.joined && who.startsWith('First') ? 'Another tap' : who, key);
    headers.set('Demo-Trace', `${scene.story.trace}.${scene.story.steps.length}`);
    try {
      const response = await fetch(url, { ...init, headers });
      const body = await response.clone().json().catch(() => null);
      journal.amend(step, { status: response.status, replayed: response.headers.has('Idempotent-Replayed'), body });
      if (response.status === 504) noteWhatOthersSee(scene.story, step);
      return response;
    } catch (error) {
      journal.amend(step, { status: 0 });
      throw error;
    } finally {
      onResponse();
    }
  }

  /** @type {(story: Story, step: import('./journal.js').Step) => Promise<void>} */
  async function noteWhatOthersSee(story, step) {
    const { steps } = await readTrace(member, story.request.url, story.trace).catch(() => ({ steps: [] }));
    const looks = steps.filter(({ copy }) => copy === 0).map(({ result }) => result);
    journal.amend(step, { seen: looks.join(', and there is ') });
  }

  /**
   * Clears the stored responses of the story's keys on the server, and moves the client's clock forward.
   * @param {Scene} scene
   */
  async function passDay(scene) {
    if (!scene.offline || !scene.story) return;
    const { request, steps } = scene.story;
    for (const step of steps) {
      if (step.status === 504) await untilFinished(request, step.key);
      await expireKey(member, request.url, step.key);
    }
    localStorage.setItem('pointshop.days', String(daysPassed() + 1));
    Object.assign(scene, { offline: false, mishaps: [] });
    journal.amend(steps[steps.length - 1], { dayLater: true });
  }

  /**
   * Waits until a request that the gateway holds has committed. Before that, it has no stored
   * response to clear. We find out by sending copies of the request, which change nothing.
   * @param {Request} request
   * @param {string} key
   */
  async function untilFinished({ url, body }, key) {
    const headers = { Authorization: `Bearer ${tokenFor(member, url)}`, 'Idempotency-Key': key };
    for (;;) {
      const { code } = await (await fetch(url, { method: 'POST', headers, body })).json();
      if (code !== 'request_in_progress') return;
      await sleep(1000);
    }
  }
}

/** @type {(switches: Switches) => Scene} */
const sceneWithoutFailures = (switches) => ({ mishaps: [], offline: false, buggy: switches.bug, joined: false, previous: Promise.resolve() });

/**
 * Returns the storage of a private tab, which cannot see this tab's saved request.
 * @returns {Store}
 */
function privateStore() {
  /** @type {import('./client.js').SavedRequest | undefined} */
  let saved;
  return { update: async (_member, change) => (saved = change(saved)) };
}
