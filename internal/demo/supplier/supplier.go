// Package supplier plays the company that issues vouchers. It is written like
// another company's service: it has plain handlers behind the idempotency middleware,
// and its own tables and pool. The shop reaches it over HTTP.
package supplier

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"example.com/pointshop/pkg/idempotency"
)

// Each row of vouchers holds the first decision about a reference. It never changes.
const schema = `
	SELECT pg_advisory_xact_lock(hashtext('demo_supplier'));
	CREATE SCHEMA IF NOT EXISTS demo_supplier;
	SET LOCAL search_path = demo_supplier;
	CREATE TABLE IF NOT EXISTS vouchers (
		reference text PRIMARY KEY,
		code      text -- null if the reference is void
	);`

// Supplier is the service, as an [http.Handler].
type Supplier struct {
	pool    *pgxpool.Pool
	service http.Handler
	mishaps
}

// Open returns a supplier that accepts requests with this token. It connects to the
// same database as db, and keeps its tables in the schema demo_supplier.
func Open(ctx context.Context, db *pgxpool.Pool, token string) (*Supplier, error) {
	err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, schema+idempotency.Schema)
		return err
	})
	if err != nil {
		return nil, err
	}
	config := db.Config()
	config.MinConns, config.MinIdleConns, config.MaxConns = 0, 0, 4
	config.ConnConfig.Tracer, config.ConnConfig.RuntimeParams["search_path"] = nil, "demo_supplier"
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, err
	}

	s := &Supplier{pool: pool}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /vouchers", s.issue)
	mux.HandleFunc("POST /vouchers/{reference}/void", void)

	// The supplier remembers a refusal only as a stored response. So it never calls Reap,
	// which would clear that response.
	keys := idempotency.NewStore(pool, idempotency.Config{Isolation: pgx.ReadCommitted})
	s.service = keys.Middleware(func(r *http.Request) string {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			return ""
		}
		return "shop"
	})(mux)
	return s, nil
}

// Close closes the supplier's pool.
func (s *Supplier) Close() { s.pool.Close() }

func (s *Supplier) issue(w http.ResponseWriter, r *http.Request) {
	var order struct {
		Reference string `json:"reference"`
		SKU       string `json:"sku"`
	}
	if err := json.UnmarshalRead(r.Body, &order); err != nil || order.Reference == "" || order.SKU == "" {
		reply(w, http.StatusBadRequest, "error", "send a reference and a sku")
		return
	}
	fresh := "DEMO-" + rand.Text()[:12]
	code, err := decide(r.Context(), order.Reference, &fresh)
	switch {
	case err != nil:
		reply(w, http.StatusInternalServerError, "error", "try again")
	case code == nil:
		reply(w, http.StatusUnprocessableEntity, "reason", "the reference is void")
	case *code != fresh:
		reply(w, http.StatusOK, "code", *code)
	case s.Mishap() == Refuse:
		reply(w, http.StatusUnprocessableEntity, "reason", "sold out") // The middleware rolls back the new row.
	default:
		reply(w, http.StatusCreated, "code", *code)
	}
}

func void(w http.ResponseWriter, r *http.Request) {
	code, err := decide(r.Context(), r.PathValue("reference"), nil)
	switch {
	case err != nil:
		reply(w, http.StatusInternalServerError, "error", "try again")
	case code == nil:
		reply(w, http.StatusOK, "state", "void")
	default:
		reply(w, http.StatusOK, "state", "issued", "code", *code)
	}
}

// decide stores code for the reference, unless the reference already has a row. It
// returns the stored code. A request for a voucher and a void have different idempotency
// keys, so those cannot keep them apart. The primary key lets only one of them win.
func decide(ctx context.Context, reference string, code *string) (stored *string, err error) {
	err = idempotency.Tx(ctx).QueryRow(ctx, `
		INSERT INTO demo_supplier.vouchers AS first (reference, code) VALUES ($1, $2)
		ON CONFLICT (reference) DO UPDATE SET code = first.code
		RETURNING code`, reference, code).Scan(&stored)
	return stored, err
}

// reply sends a JSON object. Its fields are given as name, value, name, value, and so on.
func reply(w http.ResponseWriter, status int, fields ...string) {
	body := map[string]string{}
	for i := 0; i < len(fields); i += 2 {
		body[fields[i]] = fields[i+1]
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // This cannot fail, because the middleware buffers the response.
}
