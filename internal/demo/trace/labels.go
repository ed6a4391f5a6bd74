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

// unnamed gives a label to the statements that have no name, by their first words.
// The first match is used.
var unnamed = []struct{ start, label string }{
	{"BEGIN", "BEGIN"},
	{"COMMIT", commit},
	{"ROLLBACK TO", "undo the work, keep the key"},
	{"ROLLBACK", "ROLLBACK"},
	{"SAVEPOINT", "set a savepoint"},
}

// labelOf returns the name that a statement gives itself, in a comment at its start.
func labelOf(sql string, args []any) string {
	name, rest := splitName(sql)
	if name == "move the points" && len(args) > 1 { // The same statement writes every kind of entry.
		if kind, _ := args[1].(string); kind == "debit" || kind == "refund" || kind == "grant" {
			return kind
		}
	}
	if name != "" {
		return name
	}
	statement := strings.ToUpper(strings.TrimSpace(rest))
	for _, b := range unnamed {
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

// results has two texts for each label: one if the statement touched rows, and one if it did not.
var results = map[string]struct{ some, none string }{
	"claim the key":                {"this copy has the key", "another copy has the key"},
	"commit the key as processing": {"this copy has the key", "the key has a row already"},
	"look up the key":              {"found", "no row"},
	"look for the key's lock":      {"a lock is held", "no lock"},
	"save the response":            {"", "too late"},
	"record the attempt":           {"", "not pending"},
	"wait for a standby":           {"", "there is none"},
	lockAccount:                    {"", "no row"},
	"open the account":             {"", "another request has opened it"},
	"insert the order":             {"", "not inserted"},
	"take the stock":               {"", "not taken"},
	"settle the order":             {"", "not pending"},
	"update the order":             {"", "not changed"},
	"read the order":               {"found", "no row"},
	"read the entry":               {"found", "no row"},

	"read the product and the address":  {"found", "no such product"},
	"look for the checkout's order":     {"found", "no row"},
	"look for an order of this product": {"found", "no row"},
}

func resultOf(label string, tag pgconn.CommandTag, err error) string {
	switch {
	case err != nil:
		return "failed" // The error's own text is not shown, because it may quote an argument.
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
