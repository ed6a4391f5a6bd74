package adapter

import (
	"bufio"
	"net"
	"net/http"

	"github.com/gin-gonic/gin"

	"example.com/pointshop/pkg/idempotency"
)

// Gin is [idempotency.Store.Middleware] for gin. Do not use the usual wrapper for net/http
// middleware: it lets a handler send its response before COMMIT.
func Gin(keys *idempotency.Store, caller func(*gin.Context) string) gin.HandlerFunc {
	return func(c *gin.Context) {
		if c.FullPath() == "" { // There is no such route. gin writes its 404 after we return.
			return
		}
		client, request, ran := c.Writer, c.Request, false
		once := keys.Middleware(func(*http.Request) string { return caller(c) })

		once(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ran = true
			if r == request { // The middleware has passed the request through, as it does a GET.
				c.Next()
				return
			}
			held := &heldWriter{ResponseWriter: client, held: w, size: unwritten}
			c.Writer, c.Request = held, r
			defer func() { c.Writer, c.Request = client, request }()
			c.Next()
			if held.status != 0 { // A call of c.Status alone is also a response.
				held.WriteHeaderNow()
			}
		})).ServeHTTP(client, request)

		if !ran {
			c.Abort() // Otherwise gin would run the handler after a replay.
		}
	}
}

// A heldWriter sends a handler's response to the middleware. As in gin, the status
// waits for the first byte, because gin sets Content-Type after the status.
type heldWriter struct {
	gin.ResponseWriter // only for CloseNotify and Pusher

	held         http.ResponseWriter
	status, size int
}

const unwritten = -1 // gin's size before the header is written

func (w *heldWriter) WriteHeader(status int) {
	if status > 0 { // c.Redirect passes -1.
		w.status = status
	}
}

func (w *heldWriter) WriteHeaderNow() {
	w.size = max(w.size, 0)
	w.held.WriteHeader(w.Status())
}

func (w *heldWriter) Write(p []byte) (int, error) {
	w.WriteHeaderNow()
	w.size += len(p)
	return w.held.Write(p)
}

func (w *heldWriter) WriteString(s string) (int, error) { return w.Write([]byte(s)) }
func (w *heldWriter) Header() http.Header               { return w.held.Header() }
func (w *heldWriter) Status() int                       { return max(w.status, http.StatusOK) }
func (w *heldWriter) Size() int                         { return w.size }
func (w *heldWriter) Written() bool                     { return w.size != unwritten }
func (w *heldWriter) Flush()                            { w.WriteHeaderNow() }

func (w *heldWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return nil, nil, http.ErrNotSupported
}
