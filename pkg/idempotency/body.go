package idempotency

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"reflect"
	"time"
)

// MaxBody is the largest body that [Store.Middleware] accepts, in a request and in
// a response. Both are held in memory.
const MaxBody = 1 << 20

var errUnread = errors.New("cannot read the body")

// readBody returns the whole body, and gives the client Config.Timeout to send it.
func (s *Store) readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	if r.Body == nil { // A request that a test has made may have no body.
		return nil, nil
	}
	control := http.NewResponseController(w)
	server, _ := r.Context().Value(http.ServerContextKey).(*http.Server)
	setsDeadline := server != nil && (server.ReadTimeout <= 0 || server.ReadTimeout > s.config.Timeout)
	if setsDeadline {
		err := control.SetReadDeadline(time.Now().Add(s.config.Timeout))
		if err != nil && server.ReadTimeout <= 0 {
			s.warnOnce.Do(func() {
				slog.ErrorContext(r.Context(), "idempotency: outer middleware hides the connection, so a stalled upload never ends; set the server's ReadTimeout")
			})
		}
	}
	if r.ContentLength > MaxBody {
		return nil, fmt.Errorf("%w: %w", errUnread, &http.MaxBytesError{Limit: MaxBody})
	}

	hasContent := r.ContentLength > 0 || (r.ContentLength < 0 && !mayBeEmpty(r))
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, MaxBody))
	if err != nil && !errors.Is(err, http.ErrBodyReadAfterClose) {
		return nil, fmt.Errorf("%w: %w", errUnread, err)
	}
	if setsDeadline {
		_ = control.SetReadDeadline(time.Time{})
	}

	// If outer middleware has read the body, all requests would get the same fingerprint.
	// A plain form is the exception, because its parsed fields are still in the request.
	parsed := len(r.PostForm) > 0 && r.MultipartForm == nil
	if len(body) == 0 && (hasContent || err != nil) && !parsed {
		return nil, errDrained
	}
	return body, nil
}

// mayBeEmpty is for a body of unknown length that gives no bytes. Either it was sent empty,
// or somebody has read it already. net/http's own reader remembers whether it was read to
// its end. For any other reader, a Content-Type is the only sign that there was content.
func mayBeEmpty(r *http.Request) bool {
	if reader := reflect.Indirect(reflect.ValueOf(r.Body)); reader.Kind() == reflect.Struct {
		if ended := reader.FieldByName("sawEOF"); ended.Kind() == reflect.Bool {
			return !ended.Bool()
		}
	}
	return r.Header.Get("Content-Type") == ""
}
