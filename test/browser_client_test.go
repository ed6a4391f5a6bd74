//go:build browser

package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

// clientRig gives a script client.js on real IndexedDB, with a made-up clock and
// a fetch that plays the given answers, repeating the last. Jitter is at its most.
const clientRig = `
	const {createClient} = await import('/demo/page/client.js');
	const {openStore} = await import('/demo/page/store.js');
	Math.random = () => 1;
	const member = crypto.randomUUID(), request = {url: '/v1/orders', body: '{}'};
	const keys = [], tokens = [], waits = [];
	let clock = 0, signIns = 0;
	const ok = [201, '{}'], problem = (status, retryable, headers) => [status, JSON.stringify({retryable}), headers];
	const clientFor = (answers, store = openStore('rig')) => createClient({
		member, store, now: () => clock,
		token: async (renew) => 'token-' + (renew ? ++signIns : signIns),
		wait: async (ms) => { waits.push(ms); clock += ms; },
		fetch: async (url, {headers}) => {
			keys.push(headers['Idempotency-Key']);
			tokens.push(headers.Authorization);
			const [status, body, answerHeaders] = answers.length > 1 ? answers.shift() : answers[0];
			if (!status) throw new TypeError('no network');
			return new Response(body, {status, headers: answerHeaders});
		},
	});
	const tally = (...outcomes) => outcomes.map(o => o.state) + ': ' + keys.length + ' sent, ' + new Set(keys).size + ' keys';
`

func TestBrowserClientKeepsItsRules(t *testing.T) {
	b := openPage(t)
	for _, rule := range []struct{ name, script, want string }{
		{
			"what is not the shop's final word is resent",
			`return tally(await clientFor([[0], [502, ''], [404, 'proxy'], [403, '{}'], [200, '<html>'],
				problem(500, true), problem(409, true), ok]).confirm(request))`,
			"settled: 8 sent, 1 keys",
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
			`return tally(await clientFor([[502, ''], problem(403, false)]).confirm(request))`,
			"unsettled: 2 sent, 1 keys",
		},
		{
			"a 401 is resent after signing in",
			`return tally(await clientFor([problem(401, false), ok]).confirm(request)) + ', ' + tokens`,
			"settled: 2 sent, 1 keys, Bearer token-0,Bearer token-1",
		},
		{
			"it backs off, on top of Retry-After in either form",
			`await clientFor([[0], [0], problem(503, true, {'Retry-After': '30'}),
				problem(503, true, {'Retry-After': new Date(60000).toUTCString()}), [0], [0], ok]).confirm(request);
			return String(waits)`,
			"500,1000,32000,30500,8000,15000",
		},
		{
			"after five minutes it keeps the attempt, and sends only when asked",
			`const stuck = await clientFor([[0]]).confirm(request), client = clientFor([ok]);
			const unasked = [await client.resume(), await client.confirm({...request, body: '{"other":1}'})];
			return tally(stuck, ...unasked, await client.resend(stuck.attempt.key))`,
			"unsettled,unsettled,blocked,settled: 25 sent, 1 keys",
		},
		{
			"only the named attempt is dropped",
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
			return tally(await clientFor([ok], full).confirm(request).catch(error => ({state: error.message})))`,
			"full: 0 sent, 0 keys",
		},
	} {
		assert.Equal(t, rule.want, evalIn[string](b, "(async () => {"+clientRig+rule.script+"})()"), rule.name)
	}
}
