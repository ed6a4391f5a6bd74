//go:build spring

package spring

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestServiceThatReliesOnSerializableIsNeverOverdrawn(t *testing.T) {
	for settings, want := range map[string]struct {
		balance int
		message string
	}{
		"pool":              {0, "could not serialize"},
		"template":          {0, "could not serialize"},
		"template inner":    {0, "could not serialize"},
		"inner":             {100, "isolation level which is incompatible"},
		"inner unvalidated": {100, "call setValidateExistingTransaction(true)"},
	} {
		t.Run(settings, func(t *testing.T) {
			s := newShop(t)
			s.exec(`CREATE TABLE ledger AS SELECT 100 AS amount`)
			ledger := exec.CommandContext(t.Context(), "./run", append([]string{"testdata/Ledger.java"}, strings.Fields(settings)...)...)
			ledger.Env = append(os.Environ(), "JDBC_URL="+s.jdbcURL)
			output, _ := ledger.CombinedOutput()

			assert.Equal(t, want.balance, s.count(`SELECT sum(amount) FROM ledger`))
			assert.Contains(t, string(output), want.message)
		})
	}
}
