package web

import (
	"slices"
	"strings"

	"example.com/pointshop/internal/problem"
)

// Current is the state of what a PUT or DELETE is about to change.
type Current struct {
	Exists bool
	ETag   string // This includes the quotes. It is empty if the thing has no ETag.
}

// CheckConditions returns a problem unless the request's If-Match and If-None-Match
// allow the change (RFC 9110, section 13). Call it while the row is locked, so that
// no other change can come between the check and the commit.
func (in *Input) CheckConditions(now Current) error {
	match, noneMatch := in.tags("If-Match"), in.tags("If-None-Match")
	switch {
	case len(match) == 0 || slices.ContainsFunc(match, now.is):
	case !now.Exists:
		return problem.PreconditionFailed.New("It does not exist, so If-Match cannot match.")
	case now.ETag == "":
		return problem.PreconditionFailed.New("It has no ETag, so only `If-Match: *` can match.")
	case slices.ContainsFunc(match, now.isWeakly):
		return problem.PreconditionFailed.New("It has not changed, but the ETag in If-Match is weak, and a weak one never matches. " +
			"A proxy that compresses answers adds the W/: always send the ETag without it.")
	default:
		return problem.PreconditionFailed.New("Its ETag is not the one in If-Match, so it has changed since you read it.")
	}
	if slices.ContainsFunc(noneMatch, now.isWeakly) {
		return problem.PreconditionFailed.New("It exists and matches If-None-Match, so it was left as it is.")
	}
	return nil
}

// tags splits a header's list. None of the shop's ETags has a comma.
func (in *Input) tags(header string) (tags []string) {
	for _, line := range in.request.Header.Values(header) {
		for tag := range strings.SplitSeq(line, ",") {
			tags = append(tags, strings.TrimSpace(tag))
		}
	}
	return tags
}

// is makes the strong comparison of the RFC. The quotes are optional, because a shell often removes them.
func (c Current) is(tag string) bool {
	return c.Exists && (tag == "*" || (c.ETag != "" && strings.Trim(tag, `"`) == strings.Trim(c.ETag, `"`)))
}

func (c Current) isWeakly(tag string) bool {
	return c.is(strings.TrimPrefix(tag, "W/"))
}
