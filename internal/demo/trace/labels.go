package trace

import (
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// The labels at which the comparison stops a copy.
const (
	lockAccount = "lock the account"
	commit      = "COMMIT"
	AskSupplier = "ask the supplier"
)

// bare has the labels of the statements that carry no name, by how they start.
// The first that fits counts.
var bare = []struct{ start, label string }{
	{"BEGIN", "BEGIN"},
	{"COMMIT", commit},
	{"ROLLBACK TO", "undo the work, keep the key"},
	{"ROLLBACK", "ROLLBACK"},
	{"SAVEPOINT", "set a savepoint"},
}

// labelOf returns the name that a statement gives itself, in a comment at its start.
func labelOf(sql string, args []any) string {
	name, rest := splitName(sql)
	if name == "move the points" && len(args) > 1 { // one statement posts every kind of entry
		if kind, _ := args[1].(string); kind == "debit" || kind == "refund" || kind == "grant" {
			return kind
		}
	}
	if name != "" {
		return name
	}
	statement := strings.ToUpper(strings.TrimSpace(rest))
	for _, b := range bare {
		if strings.HasPrefix(statement, b.start) {
			return b.label
		}
	}
	return "another statement"
}

func splitName(sql string) (name, rest string) {
	comment, named := strings.CutPrefix(strings.TrimSpace(sql), "/* ")
	if !named {
		return "", sql
	}
	name, rest, _ = strings.Cut(comment, " */")
	return name, rest
}

// results has words for a statement that touched rows, and for one that touched none.
var results = map[string]struct{ some, none string }{
	"claim the key":                {"this copy has the key", "another copy has the key"},
	"commit the key as processing": {"this copy has the key", "the key has a row already"},
	"look up the key":              {"found", "no row"},
	"look for the key's lock":      {"a lock is held", "no lock"},
	"save the response":            {"", "too late"},
	"wait for a standby":           {"", "there is none"},
	lockAccount:                    {"", "no row"},
	"open the account":             {"", "another request has opened it"},
	"insert the order":             {"", "not inserted"},
	"take the stock":               {"", "not taken"},
	"settle the order":             {"", "not pending"},
	"update the order":             {"", "not changed"},
	"read the order":               {"found", "no row"},
	"read the entry":               {"found", "no row"},
	"read the product":             {"", "no row"},
}

func resultOf(label string, tag pgconn.CommandTag, err error) string {
	switch {
	case err != nil:
		return "failed" // the error's text may quote an argument
	case tag.RowsAffected() > 0:
		return results[label].some
	default:
		return results[label].none
	}
}

// dedent removes a statement's name, and the indentation that it has in the Go source.
func dedent(sql string) string {
	_, sql = splitName(sql)
	sql = strings.TrimLeft(sql, "\n")
	indent := sql[:len(sql)-len(strings.TrimLeft(sql, "\t"))]
	sql = strings.ReplaceAll(strings.TrimSpace(sql), "\n"+indent, "\n")
	return strings.ReplaceAll(sql, "\t", "  ")
}
