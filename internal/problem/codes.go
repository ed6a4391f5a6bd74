package problem

// Code is one kind of problem. Its name and status are part of the API.
type Code struct {
	Name   string `json:"code"`
	Status int    `json:"status"`
	Title  string `json:"title"`
	Advice string `json:"advice"` // This says what the client should do next.

	// Retryable means that the same request should be resent unchanged.
	Retryable bool `json:"retryable"`

	// Refusal means that the shop considered the request and said no. The response
	// is stored under the key and replayed, as a success is.
	Refusal bool `json:"stored"`
}

// These are mistakes. The shop decided nothing, and the client must change its request.
var (
	KeyMissing         = mistake(400, "idempotency_key_missing", "Idempotency key missing", "Make a unique value such as a UUID, and send it with every try of this request.")
	KeyInvalid         = mistake(400, "idempotency_key_invalid", "Idempotency key not valid", "Send one key of 1 to 255 printable ASCII characters, such as a UUID.")
	InvalidRequest     = mistake(400, "invalid_request", "Request not valid", "Correct the request and send it again.")
	Unauthenticated    = mistake(401, "unauthenticated", "Not signed in", "Sign in, then resend the request with the same key, if it has one.")
	Forbidden          = mistake(403, "forbidden", "Not allowed", "Use a token with the right role.")
	NotFound           = mistake(404, "not_found", "Not found", "Check the path.")
	MethodNotAllowed   = mistake(405, "method_not_allowed", "Method not allowed", "Use a method from the Allow header.")
	PreconditionFailed = mistake(412, "precondition_failed", "Condition not met", "Before you send your change again, read whether it is still needed.")
	BodyTooLarge       = mistake(413, "body_too_large", "Body too large", "Send a smaller body.")
	KeyReused          = mistake(422, "idempotency_key_reused", "Idempotency key reused", "The first request may have succeeded. Resend it unchanged to get its answer, or look at what it did, before you use a new key.")
	SupplyBelowSold    = mistake(422, "supply_below_sold", "Supply below units sold", "Supply is the total ever offered; to stop sales, set active to false.")
	VoucherSKUFixed    = mistake(422, "voucher_sku_fixed", "Voucher SKU cannot change", "Repeat it or leave it out; another item needs another product.")
	NoSupplier         = mistake(422, "no_supplier", "No supplier", "Vouchers need a server that has SUPPLIER_URL.")
)

// KeyExpired says that the key was used long ago, and its response has been cleared. Nothing runs.
var KeyExpired = mistake(422, "idempotency_key_expired", "Answer no longer kept", "Look at what the first request did before you make a new key.")

// After these, the outcome is not known yet, and the client should resend.
var (
	RequestInProgress = retryable(409, "request_in_progress", "Request in progress")
	InternalError     = retryable(500, "internal_error", "Internal error")
	Unavailable       = retryable(503, "unavailable", "Shop unavailable")
)

// These are refusals.
var (
	DuplicateOrder       = refusal(409, "duplicate_order", "Checkout already paid", "Show that order; another purchase needs another checkout_id.")
	PurchaseLimitReached = refusal(409, "purchase_limit_reached", "Purchase limit reached", "A member may hold one order of one unit.")
	DuplicateGrant       = refusal(409, "duplicate_grant", "Points already granted", "Another earning event needs another reference.")
	DuplicateReversal    = refusal(409, "duplicate_reversal", "Grant already reversed", "A grant is reversed once; to give points back, make a new grant.")
	InvalidOrderState    = refusal(409, "invalid_order_state", "Not possible in the order's status", "Show the order as it is now.")
	StillAsking          = refusal(409, "still_asking", "Voucher may still be issued", "Wait until the shop has stopped asking, and then check with the supplier again.")
	UnknownProduct       = refusal(422, "unknown_product", "Product not on sale", "Choose a product from /v1/products.")
	UnknownAddress       = refusal(422, "unknown_address", "Address not found", "Save the address, or choose one from /v1/addresses.")
	OutOfStock           = refusal(422, "out_of_stock", "Out of stock", "Order fewer, or wait for new stock.")
	PriceChanged         = refusal(422, "price_changed", "Price changed", "Ask the member to confirm the new price.")
	InsufficientPoints   = refusal(422, "insufficient_points", "Not enough points", "Ask for less, or wait until there are more points.")
)

var codes = map[string]Code{}

// Find returns the code with this name.
func Find(name string) (Code, bool) {
	code, ok := codes[name]
	return code, ok
}

func mistake(status int, name, title, advice string) Code {
	return register(Code{Name: name, Status: status, Title: title, Advice: advice})
}

func retryable(status int, name, title string) Code {
	const advice = "Wait a moment, then resend the request unchanged, with the same key if it has one."
	return register(Code{Name: name, Status: status, Title: title, Advice: advice, Retryable: true})
}

func refusal(status int, name, title, advice string) Code {
	advice += " This answer is final for its key: trying again needs a new key."
	return register(Code{Name: name, Status: status, Title: title, Advice: advice, Refusal: true})
}

func register(code Code) Code {
	codes[code.Name] = code
	return code
}
