//go:build browser

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// clientRig lets a script run client.js on real IndexedDB, with a fake clock and a fake fetch.
// The fetch returns the given responses in order, and then repeats the last one. A response
// may be a function, which runs while its request is in flight. The jitter is always the maximum.
const clientRig = `
	const {createClient} = await import('/demo/page/client.js');
	const {openStore} = await import('/demo/page/store.js');
	Math.random = () => 1;
	const member = crypto.randomUUID(), request = {url: '/v1/orders', body: '{}'};
	const keys = [], tokens = [], waits = [];
	let clock = 0, signIns = 0, signedIn = member;
	const json = (status, body, headers) => [status, JSON.stringify(body), {'Content-Type': 'application/json', ...headers}];
	const ok = json(201, {id: 'ord_1'}), problem = (status, retryable, headers) => json(status, {retryable}, headers);
	const html = (status) => [status, '<html>', {'Content-Type': 'text/html'}], replay = {'Idempotent-Replayed': 'true'};
	const clientFor = (responses, options) => createClient({
		member, store: openStore('rig'), now: () => clock,
		session: async (renew) => ({member: signedIn, authorization: 'token-' + (renew ? ++signIns : signIns)}),
		wait: async (ms) => { waits.push(ms); clock += ms; },
		fetch: async (url, {headers}) => {
			keys.push(headers['Idempotency-Key']);
			tokens.push(headers.Authorization);
			const next = responses.length > 1 ? responses.shift() : responses[0];
			const [status, body, responseHeaders] = typeof next === 'function' ? await next() : next;
			if (!status) throw new TypeError('no network');
			return new Response(body, {status, headers: responseHeaders});
		},
		...options,
	});
	const tally = (...outcomes) => outcomes.map(o => o.state) + ': ' + keys.length + ' sent, ' + new Set(keys).size + ' keys';
`

func TestBrowserClientKeepsItsRules(t *testing.T) {
	b := openPage(t)
	for _, rule := range []struct{ name, script, want string }{
		{
			"a request is resent until a response is final",
			`return tally(await clientFor([[0], [502, ''], html(404), html(403), html(200), [200, 'OK'], [408, ''], problem(429, false), [423, ''], [425, ''],
				[409, 'busy'], [201, '{"id"', ok[2]], problem(500, true), problem(409, true), ok]).confirm(request))`,
			"settled: 15 sent, 1 keys",
		},
		{
			"a text response settles at once if it is a rejection, and otherwise when it is replayed",
			`const sends = [];
			for (const status of [200, 201, 204, 400, 403, 404, 409, 422, 500]) {
				const text = status === 204 ? null : 'plain', before = keys.length;
				const {state, succeeded} = await clientFor([[status, text], [status, text, replay]]).confirm({url: '/' + status, body: ''});
				sends.push([status, state, succeeded, keys.length - before].join(' '));
			}
			return sends.join()`,
			"200 settled true 2,201 settled true 2,204 settled true 2,400 settled false 1,403 settled false 1," +
				"404 settled false 1,409 settled false 2,422 settled false 1,500 settled false 2",
		},
		{
			"meaningOf can be replaced",
			`return tally(await clientFor([[200, 'wait'], [200, 'done']], {meaningOf: ({body}) => body === 'done' ? 'final' : 'unknown'}).confirm(request))`,
			"settled: 2 sent, 1 keys",
		},
		{
			"an expired response says whether the request succeeded",
			`const ending = async (first_status) => (await clientFor([json(422, {code: 'idempotency_key_expired', retryable: false, first_status})])
				.confirm({url: '/' + first_status, body: ''})).succeeded;
			return String([await ending(201), await ending(422)])`,
			"true,false",
		},
		{
			"a response is returned even if the store fails",
			`const real = openStore('rig'), store = {update: (...args) => keys.length ? Promise.reject(new Error('gone')) : real.update(...args)};
			return tally(await clientFor([[502, ''], ok], {store}).confirm(request))`,
			"settled: 2 sent, 1 keys",
		},
		{
			"a request that is dropped meanwhile is not resent",
			`const client = clientFor([async () => { await client.drop(keys[0]); return [502, ''] }, ok]);
			return tally(await client.confirm(request))`,
			"none: 1 sent, 1 keys",
		},
		{
			"a request waits for its own member",
			`const client = clientFor([() => { signedIn = 'another'; return [502, ''] }, ok]);
			const meanwhile = [await client.confirm(request), await client.resume(), await client.resend(keys[0])];
			signedIn = member;
			return tally(...meanwhile, await client.resume())`,
			"unsettled,unsettled,unsettled,settled: 2 sent, 1 keys",
		},
		{
			"a sign-in that is given up leaves the request unsettled",
			`const session = async (renew) => renew ? Promise.reject(new Error('cancelled')) : {member, authorization: ''};
			return tally(await clientFor([[502, ''], problem(401, false)], {session}).confirm(request))`,
			"unsettled: 2 sent, 1 keys",
		},
		{
			"a refusal settles, and the next confirm makes a new key",
			`const client = clientFor([problem(422, false), ok]), first = await client.confirm(request);
			clock += 1000;
			return tally(first, await client.confirm(request))`,
			"settled,settled: 2 sent, 2 keys",
		},
		{
			"a rejection settles the only copy",
			`return tally(await clientFor([problem(400, false)]).confirm(request))`,
			"settled: 1 sent, 1 keys",
		},
		{
			"a rejection says nothing of an earlier copy",
			`const outcome = await clientFor([[502, ''], problem(403, false)]).confirm(request);
			return tally(outcome) + ', ' + outcome.answer.status`,
			"unsettled: 2 sent, 1 keys, 403",
		},
		{
			"a 401 is resent after signing in",
			`return tally(await clientFor([problem(401, false), ok]).confirm(request)) + ', ' + tokens`,
			"settled: 2 sent, 1 keys, token-0,token-1",
		},
		{
			"it backs off, on top of Retry-After in either form",
			`await clientFor([[0], [0], problem(503, true, {'Retry-After': '30'}),
				problem(503, true, {'Retry-After': new Date(60000).toUTCString()}), [0], [0], ok]).confirm(request);
			return String(waits)`,
			"500,1000,32000,30500,8000,15000",
		},
		{
			"after five minutes it keeps the request, and sends only when asked",
			`const stuck = await clientFor([[0]]).confirm(request), client = clientFor([ok]);
			const unasked = [await client.resume(), await client.confirm(request), await client.confirm({...request, body: '{"other":1}'})];
			return tally(stuck, ...unasked, await client.resend(stuck.attempt.key))`,
			"unsettled,unsettled,blocked,blocked,settled: 25 sent, 1 keys",
		},
		{
			"only the named request is dropped",
			`const client = clientFor([problem(503, true, {'Retry-After': '3600'})]), stuck = await client.confirm(request);
			await client.drop('another key');
			const kept = await client.resume();
			await client.drop(stuck.attempt.key);
			return tally(kept, await client.resume())`,
			"unsettled,none: 2 sent, 1 keys",
		},
		{
			"two connections that confirm at once share a key",
			`return tally(...await Promise.all([clientFor([ok]).confirm(request), clientFor([ok]).confirm(request)]))`,
			"settled,settled: 2 sent, 1 keys",
		},
		{
			"what cannot be saved is not sent",
			`const full = {update: () => Promise.reject(new Error('full'))};
			return tally(await clientFor([ok], {store: full}).confirm(request).catch(error => ({state: error.message})))`,
			"full: 0 sent, 0 keys",
		},
	} {
		assert.Equal(t, rule.want, evalIn[string](b, "(async () => {"+clientRig+rule.script+"})()"), rule.name)
	}
}
