package idempotency_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"example.com/pointshop/pkg/idempotency"
)

func TestStalledUploadEndsAtTheTimeout(t *testing.T) {
	b := newBank(t, 1)
	b.configure(idempotency.Config{Timeout: 200 * time.Millisecond})
	b.serve(echo)
	conn, err := net.Dial("tcp", strings.TrimPrefix(b.url, "http://"))
	require.NoError(t, err)
	defer conn.Close()

	fmt.Fprint(conn, "POST /pay HTTP/1.1\r\nHost: bank\r\nUser: u\r\nIdempotency-Key: K\r\nContent-Length: 100\r\n\r\nhalf")
	conn.SetDeadline(time.Now().Add(30 * time.Second))
	status, _ := bufio.NewReader(conn).ReadString('\n')
	assert.Contains(t, status, " 503 ")
}

func TestUploadThatCannotBeTimedIsReportedOnce(t *testing.T) {
	log := captureLog(t)
	handler := idempotency.NewStore(nil, idempotency.Config{}).Middleware(user)(http.NotFoundHandler())
	for _, server := range []*http.Server{{ReadTimeout: time.Minute}, {}, {}} {
		ctx := context.WithValue(t.Context(), http.ServerContextKey, server)
		r := httptest.NewRequestWithContext(ctx, "POST", "/", strings.NewReader(strings.Repeat("[", 200)))
		r.Header = http.Header{"User": {"u"}, "Idempotency-Key": {"K"}}
		http.TimeoutHandler(handler, time.Minute, "").ServeHTTP(httptest.NewRecorder(), r)
		assert.Equal(t, server.ReadTimeout == 0, strings.Count(log.String(), "ReadTimeout") == 1)
	}
}

func TestDrainedBodyIsAnErrorAndAnEmptyOneIsNot(t *testing.T) {
	b := newBank(t, 1)
	const json = "application/json"
	drain := func(_ http.ResponseWriter, r *http.Request) { io.Copy(io.Discard, r.Body) }
	for name, outer := range map[string]http.HandlerFunc{
		"drained": drain,
		"closed":  func(_ http.ResponseWriter, r *http.Request) { r.Body.Close() },
		"wrapped": func(w http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(w, r.Body, 100)
			drain(w, r)
		},
	} {
		b.serve(echo, before(outer))
		for _, encoding := range []string{"", "chunked"} {
			body := b.expect("500 internal_error", "POST /pay", "K", "{}", "Transfer-Encoding", encoding, "Content-Type", json).body
			assert.Contains(t, body, "read the body before", name)
		}
	}
	b.serve(echo, before(drain))
	b.expect("500 internal_error", "POST /pay", "K", "{}", "Transfer-Encoding", "chunked")
	b.expectNothing()

	b.serve(echo)
	b.expect("200", "POST /pay", "K", "", "Transfer-Encoding", "chunked", "Content-Type", json)
	b.expect("200 replayed", "POST /pay", "K", "", "Transfer-Encoding", "chunked")
}

func TestJSONPastTheDepthLimitIsRefused(t *testing.T) {
	b := newBank(t, 1)
	b.serve(echo)
	nested := func(depth int) string { return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) }
	for _, depth := range []int{101, 9999, 20000} {
		assert.Contains(t, b.expect("400 invalid_request", "POST /pay", "K", nested(depth)).body, "100 deep")
	}
	b.expect("200", "POST /pay", "deep", nested(100))
	b.expect("200", "POST /pay", "wide", "["+strings.Repeat(`["{["],`, 1000)+"1]")
}

func TestUploadsAreRemovedAndThePatternIsSeenOutside(t *testing.T) {
	b := newBank(t, 1)
	spilled := t.TempDir()
	t.Setenv("TMPDIR", spilled)
	files := func() int {
		entries, _ := os.ReadDir(spilled)
		return len(entries)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /upload/{name}", func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, r.ParseMultipartForm(1))
		fmt.Fprint(w, files())
	})
	patterns := make(chan string, 1)
	b.serve(mux.ServeHTTP, func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			next.ServeHTTP(w, r)
			patterns <- r.Pattern
		})
	})

	upload := "--b\r\nContent-Disposition: form-data; name=f; filename=f\r\n\r\ntext\r\n--b--\r\n"
	assert.Equal(t, "1", b.expect("200", "POST /upload/a", "K", upload, "Content-Type", "multipart/form-data; boundary=b").body)
	assert.Equal(t, "POST /upload/{name}", <-patterns)
	assert.Eventually(t, func() bool { return files() == 0 }, 30*time.Second, time.Millisecond)
}

func TestLargeBodiesThatArriveTogetherNeedLittleMemory(t *testing.T) {
	b := newBank(t, 4)
	b.serve(respondByPath)
	var body strings.Builder
	for i := range 110_000 {
		fmt.Fprintf(&body, `"%s":0,`, strconv.FormatInt(int64(110_000-i), 36))
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	var requests sync.WaitGroup
	for i := range 20 {
		requests.Go(func() {
			assert.Equal(t, "201", b.send("POST /201", fmt.Sprint("K", i), "{"+body.String()+`"":0}`).summary)
		})
	}
	requests.Wait()
	runtime.ReadMemStats(&after)
	assert.Less(t, (after.HeapSys-before.HeapSys)>>20, uint64(256), "MiB") // HeapSys is the most that the heap has ever needed.
}
