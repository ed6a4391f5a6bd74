package idempotency

// A mistake is an error in how a service uses this package. Its text names the cure
// and holds no data, so the client may see it.
type mistake string

func (m mistake) Error() string { return string(m) }

// These are mistakes in the wiring of the middleware.
const (
	errDrained  = mistake("something has read the body before the middleware; put the middleware in front of it")
	errBypassed = mistake("the handler sent its response past the middleware; use the adapter for your framework from adopt.md")
	errSilent   = mistake("the handler wrote no status and no body; " +
		"have it call WriteHeader, with 204 if it has no body, or use the adapter for your framework from adopt.md")
	errUnused = mistake("the handler did not use the key's transaction; " +
		"write through idempotency.Tx or idempotency.SQLDB, or call idempotency.NoWrites if it writes nothing; " +
		"in gin, give them c.Request.Context()")
	errGinContext       = mistake("gin's own context does not hold the key's transaction; pass c.Request.Context() instead of c")
	errResponseTooLarge = mistake("the response is larger than 1 MiB, and cannot be stored")
)

// These are things that work on a pool, but cannot work inside one transaction.
const (
	errConcurrent = mistake("a statement was started while another was running; close its rows first, and use Tx from one goroutine")
	errRunning    = mistake("the work returned while a statement was running, or its rows were open; " +
		"close the rows, and wait for your goroutines")
	errLate = mistake("the key's transaction was used after the handler had returned; " +
		"do such work in idempotency.AfterCommit, on your own pool and with a new context")
	errPaused = mistake("the work paused between two statements for over half of Config.Timeout, and PostgreSQL ended " +
		"its transaction; make a slow call outside the transaction, as outside-calls.md shows")
	errSkipped = mistake("the work succeeded, although one of its statements was never sent; check the error of each statement")
	errAborted = mistake("the work went on after a failed statement, which aborts a PostgreSQL transaction; " +
		"use ON CONFLICT, or run that statement in a nested transaction")
	errEndedBySQL = mistake("the work ended the key's transaction by sending COMMIT or ROLLBACK as SQL; " +
		"call Begin to get a nested transaction")
	errDeferred = mistake("a deferred constraint failed after the handler had returned; " +
		"run SET CONSTRAINTS ALL IMMEDIATE after your writes, and handle its error")
	errReadOnly      = mistake("the work tried to write in a read-only transaction; remove ReadOnly from that transaction")
	errNotNestable   = mistake("the work ran a statement that needs a transaction of its own; to choose an isolation level, set Config.Isolation")
	errNestedLeft    = mistake("the work began a nested transaction, and neither committed it nor rolled it back")
	errOutsideNested = mistake("the request's handle was used while a transaction that was begun on it was open; " +
		"run the statement on that transaction, or end it first; " +
		"if several goroutines write through GORM, set SkipDefaultTransaction")
)
