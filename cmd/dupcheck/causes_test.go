package main

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAWrongVerdictGivesTheCauseThatFits(t *testing.T) {
	type row struct {
		check    string
		endpoint *endpoint
		evidence string
		cause    cause
	}
	each(t, map[string]row{
		"a resend does not match its fingerprint": {"resend", replaysAs(422, `{"code": "idempotency_key_reused"}`),
			"Received: 201, and then 422 idempotency_key_reused.", fingerprintDiffers},
		"a resend has expired":      {"resend", replaysAs(422, `{"error": {"code": "key_expired"}}`), "422 key_expired", expiresAtOnce},
		"a twin gets a final error": {"at_once", &endpoint{twinStatus: 422}, "its client gives up", twinNotToldToWait},
		noKey:                       {"at_once", &endpoint{flaw: noKey}, "Sent: 10 copies of one request", keyIgnored},
		lookUpThenSave:              {"at_once", &endpoint{flaw: lookUpThenSave}, "There should be 1 effect", keyNotLocked},
		keyLockInMemory:             {"at_once,two_servers", &endpoint{flaw: keyLockInMemory}, "to two servers", lockInMemory},
		unlockedBalance:             {"many_keys", &endpoint{flaw: unlockedBalance}, "201 (10 times)", lostUpdate},
		soldOutDebits:               {"failed_request", &endpoint{flaw: soldOutDebits}, "it changed by +99", failureCommits},
		processingFirst:             {"failed_save", &endpoint{flaw: processingFirst}, "at first 503. In the end, 409", keySavedFirst},
		keySavedApart:               {"failed_save", &endpoint{flaw: keySavedApart}, "it changed by +2, which is 2 effects", separateCommits},
	}, func(t *testing.T, name string, c row) {
		only := c.check
		if name == noKey {
			only += ",resend" // Only a plain resend can show that the key is ignored.
		}
		o := dupcheck(t, c.endpoint, flags{"-only": only})
		detail := o.detail(c.check[strings.LastIndex(c.check, ",")+1:])
		assert.Contains(t, detail, c.evidence)
		assert.Contains(t, detail, c.cause.text)
		assert.Contains(t, o.text, "\n- Cure: "+c.cause.cure+"\n")
	})
}

func TestOnlyAShortPlainCodeOfAnErrorIsPrinted(t *testing.T) {
	const request = "Authorization: Bearer secret_word"
	for body, want := range map[string]string{
		`{"code": "out_of_stock", "detail": "more"}`:  "out_of_stock",
		`{"error": {"code": "CardDeclined"}}`:         "CardDeclined",
		`{"code": "secret_word"}`:                     "",
		`{"code": "sk_4eC39HqLyjW"}`:                  "",
		`{"code": "two words"}`:                       "",
		`{"code": "red\u001b[31m"}`:                   "",
		`{"code": null}`:                              "",
		`{"code": "` + strings.Repeat("x", 41) + `"}`: "",
		`<p>code</p>`:                                 "",
	} {
		assert.Equal(t, want, response{status: 422, body: body}.printableCode(request), body)
	}
	assert.Empty(t, response{status: http.StatusCreated, body: `{"code": "VOUCHER"}`}.printableCode(request))
}

func TestEveryCureIsAHeadingInTheDocs(t *testing.T) {
	source, err := os.ReadFile("causes.go")
	require.NoError(t, err)
	cures := regexp.MustCompile(`"(docs/\w+\.md)#(.+)"`).FindAllStringSubmatch(string(source), -1)
	require.NotEmpty(t, cures)

	toAnchor := strings.NewReplacer(" ", "-", ".", "", ",", "", "'", "")
	for _, cure := range cures {
		page, err := os.ReadFile("../../" + cure[1])
		require.NoError(t, err)
		assert.True(t, strings.Contains(toAnchor.Replace(strings.ToLower(string(page))), "#-"+cure[2]+"\n"), cure[0])
	}
}
