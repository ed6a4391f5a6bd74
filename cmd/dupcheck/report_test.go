package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheTableLinesUpAndEndsWithTheFlagsThatWouldTestMore(t *testing.T) {
	t.Parallel()
	o := dupcheck(t, &endpoint{flaw: noKey}, flags{"-other-body": "", "-other-user": "", "-bad-body": "", "-also": "", "-restart-cmd": "",
		"-break-cmd": "", "-mend-cmd": ""})

	lines := strings.Split(o.text[strings.Index(o.text, "| Check"):], "\n")
	for _, row := range lines[:14] {
		assert.Len(t, row, len(lines[0]))
	}
	assert.Regexp(t, `\| resend +\| wrong +\| A resend of the same request made another effect`, o.text)
	assert.Regexp(t, `\| changed_body +\| not_tested \| Needs -other-body`, o.text)
	assert.Equal(t, "To test more, add -other-body, -other-user, -business-key and {{unique}} in the body or URL, "+
		"-also, -bad-body, -break-cmd and -mend-cmd, -restart-cmd.", lines[len(lines)-2])
}

func TestOnlyRunsTheNamedChecks(t *testing.T) {
	t.Parallel()
	e := &endpoint{flaw: unlockedBalance} // many_keys would find this flaw.
	o := dupcheck(t, e, flags{"-only": "failed_save, hang_up"})
	assert.Equal(t, "hang_up failed_save", o.with(right))
	assert.Equal(t, "Left out by -only.", o.detail("many_keys"))
	assert.Zero(t, o.exitCode)
}
