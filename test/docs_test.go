package test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func readFiles(t *testing.T, patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		require.NotEmpty(t, paths, pattern)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			texts[path] = string(text)
		}
	}
	return texts
}

func matches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func TestDocsPointAtFilesHeadingsAndTestsThatExist(t *testing.T) {
	docs := readFiles(t, "../*.md", "../docs/*.md")
	var tests []string
	for _, source := range readFiles(t, "*_test.go", "../internal/*/*_test.go", "../pkg/*/*_test.go") {
		tests = append(tests, matches(`(?m)^func (\w+)\(`, source)...)
	}

	for path, text := range docs {
		assert.Subset(t, tests, matches("`((?:Test|Fuzz)[A-Z]\\w+)`", text), path)

		for _, link := range matches(`\]\(([^):]+)\)`, text) {
			target, anchor, _ := strings.Cut(link, "#")
			if target = filepath.Join(filepath.Dir(path), target); strings.HasPrefix(link, "#") {
				target = path
			}
			_, err := os.Stat(target)
			assert.NoError(t, err, path)
			if anchor != "" {
				assert.Contains(t, anchors(docs[target]), anchor, path)
			}
		}
	}
}

// anchors names a page's headings as a code host does: in lower case, without punctuation,
// and with hyphens for spaces.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, heading := range matches(`(?m)^#+ (.+)$`, page) {
		name := punctuation.ReplaceAllString(strings.ToLower(heading), "")
		names = append(names, strings.ReplaceAll(name, " ", "-"))
	}
	return names
}

func TestDocsListEveryCodeAndSetting(t *testing.T) {
	files := readFiles(t, "../docs/*.md", "../internal/problem/codes.go", "../cmd/server/settings.go")
	for doc, names := range map[string][]string{
		"../docs/api.md":        matches(`\(\d{3}, "(\w+)"`, files["../internal/problem/codes.go"]),
		"../docs/operations.md": matches(`\("([A-Z_]+)"`, files["../cmd/server/settings.go"]),
	} {
		require.NotEmpty(t, names)
		assert.Subset(t, matches("`(\\w+)`", files[doc]), names, doc)
	}
}

func TestGuidesComparisonIsTrue(t *testing.T) {
	guide := readFiles(t, "../docs/guide.md")["../docs/guide.md"]

	var want []string
	for _, mishap := range []string{"lost_answer", "overlap", "crash_before_commit", "crash_after_commit", "second_tab", "key_per_attempt"} {
		cells := strings.Split(matches(`(?m)^`+mishap+` +1 \| (.+)$`, wantedComparison)[0], " | ")
		want = append(want, strings.ReplaceAll(strings.Join([]string{cells[0], cells[3], cells[4], cells[1], cells[2], cells[5]}, " | "), "*", "**"))
	}
	assert.Equal(t, want, matches(`(?m)^\| [^|]+ \| ((?:\*\*)?\d\b.* \| .* \| .*) \|$`, guide))
}

func TestAdoptQuotesTheExampleAsItIs(t *testing.T) {
	files := readFiles(t, "../docs/adopt.md", "../examples/stacks/pgx.go", "../examples/stacks/pgx_store.go")
	example, _, _ := strings.Cut(files["../docs/adopt.md"], "## 1.")
	quotes := matches("(?s)```go\n(.*?)```", example)
	require.Len(t, quotes, 3)
	for _, quote := range quotes {
		assert.Contains(t, files["../examples/stacks/pgx.go"]+files["../examples/stacks/pgx_store.go"], quote)
	}
}
