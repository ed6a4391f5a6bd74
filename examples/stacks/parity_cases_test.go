package stacks

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"
)

const paritySchema = `
	CREATE TABLE things (id serial PRIMARY KEY, name text UNIQUE, price numeric(8, 2), day date, expires timestamp,
	                     sold_at timestamptz, details jsonb, picture bytea, serial uuid, sizes int[], active boolean);
	CREATE SCHEMA tenant;
	CREATE TABLE tenant.things (LIKE things INCLUDING ALL);
	CREATE TABLE seats (number int UNIQUE DEFERRABLE INITIALLY DEFERRED);
	CREATE FUNCTION note_seat() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO things (id, name) VALUES (7, 'seat'); RETURN NULL; END $$;
	CREATE CONSTRAINT TRIGGER note_seat AFTER INSERT ON seats INITIALLY DEFERRED FOR EACH ROW WHEN (NEW.number = 7) EXECUTE FUNCTION note_seat()`

type pgxHandle interface {
	handle
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	CopyFrom(ctx context.Context, table pgx.Identifier, columns []string, rows pgx.CopyFromSource) (int64, error)
}

type thing struct {
	ID      int
	Name    string
	Price   float64
	Day     time.Time
	Expires time.Time
	SoldAt  time.Time `db:"sold_at"`
	Picture []byte
	Active  bool
}

var newYear = time.Date(2030, 1, 1, 0, 0, 0, 0, time.FixedZone("Seoul", 9*60*60))

const (
	addThing  = `INSERT INTO things (name) VALUES ($1)`
	fullThing = `INSERT INTO things VALUES (DEFAULT, 'é', 1.5, '2030-01-01', '2030-01-01 09:00', '2030-01-01 09:00', '{"a": 1}', '\x00ff',
		md5('')::uuid, '{1,2}', true), (DEFAULT, '', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)`
	twoOnOneSeat = `INSERT INTO seats VALUES (1), (1)`
	tenantsSeat  = `SET LOCAL search_path = tenant, public; INSERT INTO seats VALUES (7)`
	settings     = `SELECT concat_ws(' ', current_user, current_setting('search_path'), current_setting('TimeZone'),
		current_setting('synchronous_commit'), current_setting('lock_timeout'))`
	changeSettings = `SET LOCAL search_path = tenant; INSERT INTO things (name) VALUES ('tenant''s'); SET LOCAL TimeZone = 'UTC';
		SET LOCAL synchronous_commit = off; SET LOCAL lock_timeout = '1s'; SET LOCAL ROLE pg_monitor`
)

// A case responds 200 with its result, or 422 with its error. status is that of a plain pool.
// A case with a cure cannot work behind the middleware, and must fail with those words.
var parityCases = map[string]struct {
	status int
	cure   string
	run    func(libraries) (any, error)
}{
	// Values and time zones
	"database/sql scans every type": {200, "", func(db libraries) (any, error) {
		db.sql.Exec(fullThing)
		rows, err := db.sqlx.Queryx(`SELECT * FROM things ORDER BY id`)
		var all []string
		for err == nil && rows.Next() {
			var row []any
			row, err = rows.SliceScan()
			all = append(all, fmt.Sprintf("%#v", row))
		}
		return all, err
	}},
	"GORM scans into a map": {200, "", func(db libraries) (any, error) {
		var all []map[string]any
		err := db.gorm.Exec(fullThing).Table("things").Order("id").Find(&all).Error
		return fmt.Sprintf("%#v", all), err
	}},
	"GORM and sqlx write and read a struct": {200, "", func(db libraries) (any, error) {
		var read [2]thing
		return &read, errors.Join(
			db.gorm.Create(&thing{Name: "mug", Price: 1.5, Day: newYear, Expires: newYear, SoldAt: newYear, Picture: []byte{0, 255}, Active: true}).Error,
			db.gorm.First(&read[0]).Error,
			db.sqlx.Get(&read[1], `SELECT id, name, price, day, expires, sold_at, picture, active FROM things`))
	}},
	"pgx scans every type": {200, "", func(db libraries) (any, error) {
		db.pgx.Exec(db.ctx, fullThing)
		rows, _ := db.pgx.Query(db.ctx, `SELECT * FROM things ORDER BY id`)
		return pgx.CollectRows(rows, pgx.RowToMap)
	}},
	"a coupon expired an hour ago": {422, "", func(db libraries) (any, error) {
		var coupon thing
		if db.gorm.Raw(`SELECT localtimestamp - interval '1 hour' AS expires`).Scan(&coupon); coupon.Expires.Before(time.Now()) && !coupon.Expires.IsZero() {
			return nil, errors.New("the coupon has expired")
		}
		return "accepted", nil
	}},
	"midnight is stored as a date": {200, "", func(db libraries) (any, error) {
		_, err := db.sql.Exec(`INSERT INTO things (day, expires, sold_at) VALUES ($1, $2, $3)`, newYear, newYear, newYear)
		return nil, err
	}},
	"bytes are stored as jsonb": {200, "", func(db libraries) (any, error) {
		_, err := db.sql.Exec(`INSERT INTO things (details) VALUES ($1)`, []byte(`{"a": 1}`))
		return nil, err
	}},

	// Nested transactions
	"GORM undoes only the inner transaction": {200, "", func(db libraries) (any, error) {
		return nil, db.gorm.Transaction(func(tx *gorm.DB) error {
			tx.Exec(`INSERT INTO things (name) VALUES ('outer')`)
			tx.Transaction(func(tx *gorm.DB) error { return tx.Exec(`INSERT INTO things (name) VALUES ('inner'), ('outer')`).Error })
			return tx.Exec(`INSERT INTO things (name) VALUES ('last')`).Error
		})
	}},
	"pgx undoes only the inner transaction": {200, "", func(db libraries) (any, error) {
		return nil, pgx.BeginFunc(db.ctx, db.pgx, func(tx pgx.Tx) error {
			tx.Exec(db.ctx, addThing, "outer")
			pgx.BeginFunc(db.ctx, tx, func(tx pgx.Tx) error {
				tx.Exec(db.ctx, addThing, "inner")
				return errors.New("undo it")
			})
			return nil
		})
	}},
	"pgx writes beside a transaction that rolls back": {200, "end it first", func(db libraries) (any, error) {
		tx, _ := db.pgx.Begin(db.ctx)
		db.pgx.Exec(db.ctx, addThing, "beside")
		return nil, tx.Rollback(db.ctx)
	}},
	"pgx writes beside a transaction that commits": {200, "", func(db libraries) (any, error) {
		tx, _ := db.pgx.Begin(db.ctx)
		db.pgx.Exec(db.ctx, addThing, "beside")
		return nil, tx.Commit(db.ctx)
	}},
	"two transactions of pgx end in the order in which they began": {200, "end it first", func(db libraries) (any, error) {
		first, _ := db.pgx.Begin(db.ctx)
		second, _ := db.pgx.Begin(db.ctx)
		second.Exec(db.ctx, addThing, "undone")
		first.Commit(db.ctx)
		second.Rollback(db.ctx)
		return nil, nil
	}},
	"pgx commits while an inner transaction is open": {200, "", func(db libraries) (any, error) {
		outer, _ := db.pgx.Begin(db.ctx)
		inner, _ := outer.Begin(db.ctx)
		defer inner.Rollback(db.ctx)
		inner.Exec(db.ctx, addThing, "inner")
		return nil, outer.Commit(db.ctx)
	}},
	"Commit finds a deferred violation": {422, "", func(db libraries) (any, error) {
		return nil, db.transaction(nil, twoOnOneSeat)
	}},
	"a deferred violation is mended before Commit, twice": {200, "", func(db libraries) (any, error) {
		return nil, errors.Join(db.transaction(nil, twoOnOneSeat, `DELETE FROM seats`), db.transaction(nil, twoOnOneSeat, `DELETE FROM seats`))
	}},
	"a deferred violation is outside a transaction": {422, "SET CONSTRAINTS ALL IMMEDIATE", func(db libraries) (any, error) {
		_, err := db.sql.Exec(twoOnOneSeat)
		return nil, err
	}},
	"a deferred violation is in a transaction of pgx": {422, "SET CONSTRAINTS ALL IMMEDIATE", func(db libraries) (any, error) {
		return nil, db.pgxTransaction(twoOnOneSeat)
	}},
	"a transaction is SERIALIZABLE": {200, "Config.Isolation", func(db libraries) (any, error) {
		return nil, db.transaction(&sql.TxOptions{Isolation: sql.LevelSerializable}, fullThing)
	}},
	"a transaction sets its level with SQL": {200, "Config.Isolation", func(db libraries) (any, error) {
		return nil, db.pgxTransaction(`SET TRANSACTION ISOLATION LEVEL SERIALIZABLE`, fullThing)
	}},
	"a transaction is read-only, and writes": {422, "remove ReadOnly", func(db libraries) (any, error) {
		return nil, db.transaction(&sql.TxOptions{ReadOnly: true}, fullThing)
	}},
	"a transaction is written in SQL": {200, "call Begin", func(db libraries) (any, error) {
		_, err := db.pgx.Exec(db.ctx, `BEGIN; `+fullThing+`; COMMIT`)
		return nil, err
	}},
	"two transactions of GORM overlap": {200, "SkipDefaultTransaction", func(db libraries) (any, error) {
		return nil, db.gorm.Transaction(func(*gorm.DB) error { return db.gorm.Create(&thing{Name: "mug"}).Error })
	}},
	"goroutines write through GORM with SkipDefaultTransaction": {200, "", func(db libraries) (any, error) {
		var writers errgroup.Group
		for id := range 5 {
			writers.Go(func() error {
				return db.gorm.Session(&gorm.Session{SkipDefaultTransaction: true}).Select("id").Create(&thing{ID: id + 1}).Error
			})
		}
		return nil, writers.Wait()
	}},

	// Local settings
	"SET LOCAL ends with a transaction of database/sql": {200, "", func(db libraries) (any, error) {
		return db.settingsAfter(db.transaction(nil, changeSettings))
	}},
	"SET LOCAL ends with a transaction of pgx": {200, "", func(db libraries) (any, error) {
		return db.settingsAfter(db.pgxTransaction(changeSettings))
	}},

	"a deferred trigger has the search_path of its transaction in database/sql": {200, "", func(db libraries) (any, error) {
		return nil, errors.Join(db.transaction(nil, tenantsSeat), db.transaction(nil, twoOnOneSeat, `DELETE FROM seats WHERE number = 1`))
	}},
	"a deferred trigger has the search_path of its transaction in pgx": {200, "", func(db libraries) (any, error) {
		return nil, db.pgxTransaction(tenantsSeat)
	}},
	"a deferred trigger has the search_path of its statement": {200, "", func(db libraries) (any, error) {
		_, err := db.sql.Exec(tenantsSeat)
		return nil, err
	}},

	// Failed statements
	"the handler goes on after a failed Commit": {200, "", func(db libraries) (any, error) {
		failures := fmt.Sprint(db.transaction(nil, fullThing, `SELECT 1 / 0`), db.pgxTransaction(fullThing, `SELECT 1 / 0`), db.transaction(nil, twoOnOneSeat))
		_, err := db.sql.Exec(addThing, "afterwards")
		return failures, err
	}},
	"a unique violation is a refusal": {422, "", func(db libraries) (any, error) {
		return nil, db.gorm.Exec(`INSERT INTO things (name) VALUES ('mug'), ('mug')`).Error
	}},
	"the handler goes on after a failed statement": {200, "ON CONFLICT", func(db libraries) (any, error) {
		db.sql.Exec(`SELECT 1 / 0`)
		_, err := db.sql.Exec(addThing, "afterwards")
		return nil, err
	}},
	"the handler ignores a failed statement": {200, "ON CONFLICT", func(db libraries) (any, error) {
		db.pgx.Exec(db.ctx, `SELECT 1 / 0`)
		return nil, nil
	}},
	"the source of CopyFrom rejects a line": {422, "", func(db libraries) (any, error) {
		_, err := db.pgx.CopyFrom(db.ctx, pgx.Identifier{"things"}, []string{"name"},
			pgx.CopyFromFunc(func() ([]any, error) { return nil, errors.New("line 1 has no name") }))
		return nil, err
	}},
	"one look-up of an errgroup finds nothing": {422, "", func(db libraries) (any, error) {
		return nil, db.lookUpThreeThings(db.ctx)
	}},
	"the same, in an errgroup that is not the request's": {422, "", func(db libraries) (any, error) {
		return nil, db.lookUpThreeThings(context.Background())
	}},
	"pgx's rows are open during a write": {200, "close its rows first", func(db libraries) (any, error) {
		rows, _ := db.pgx.Query(db.ctx, `SELECT 1`)
		defer rows.Close()
		_, err := db.pgx.Exec(db.ctx, addThing, "mug")
		return nil, err
	}},
}

// transaction runs the statements through database/sql, ignores their errors, and commits.
func (db libraries) transaction(options *sql.TxOptions, statements ...string) error {
	tx, err := db.sql.BeginTx(db.ctx, options)
	if err != nil {
		return err
	}
	for _, statement := range statements {
		tx.Exec(statement)
	}
	return tx.Commit()
}

// pgxTransaction does the same through pgx.
func (db libraries) pgxTransaction(statements ...string) error {
	return pgx.BeginFunc(db.ctx, db.pgx, func(tx pgx.Tx) error {
		for _, statement := range statements {
			tx.Exec(db.ctx, statement)
		}
		return nil
	})
}

// settingsAfter writes one more row, and returns the settings that are then in force.
func (db libraries) settingsAfter(earlier error) (any, error) {
	var now string
	_, err := db.sql.Exec(addThing, "public")
	return &now, errors.Join(earlier, err, db.sql.QueryRow(settings).Scan(&now))
}

func (db libraries) lookUpThreeThings(ctx context.Context) error {
	lookUps, ctx := errgroup.WithContext(ctx)
	for _, query := range []string{`SELECT pg_sleep(0.05)`, `SELECT pg_sleep(0.05)`, `SELECT 1 WHERE false`} {
		lookUps.Go(func() error { return db.sql.QueryRowContext(ctx, query).Scan(new(any)) })
	}
	return lookUps.Wait()
}
