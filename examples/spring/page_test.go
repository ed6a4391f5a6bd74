// Package spring tests the Java example. Only the tests under the tag spring need Java.
package spring

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// statements returns the SQL in the group of each match, with each run of white space as one space.
func statements(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		for statement := range strings.SplitSeq(strings.TrimRight(match[1], ";\n"), ";") {
			found = append(found, strings.Join(strings.Fields(statement), " "))
		}
	}
	return found
}

func TestPageShowsTheStatementsThatTheExampleRuns(t *testing.T) {
	page, class := read(t, "../../docs/port.md"), read(t, "Once.java")

	const keySQL = `"\s*((?:SET|INSERT INTO idem|UPDATE idem|SELECT \* FROM idem)[^"]+)"`
	run := statements(keySQL, class+read(t, "Shop.java"))
	run = append(run, statements(`(?s)^(.+?)\n\n`, read(t, "schema.sql"))...)
	assert.ElementsMatch(t, run, statements("(?s)```sql\n(.+?)```", page))
}
