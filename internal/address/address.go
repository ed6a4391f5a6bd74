// Package address keeps members' delivery addresses. Its writes need no
// idempotency key: the client chooses the address's id, so a second PUT or DELETE
// has the same result as the first.
package address

// Label is what goes on a parcel. It is stored as this JSON, and copied into orders.
type Label struct {
	Recipient  string  `json:"recipient"`
	Phone      string  `json:"phone"`
	Line1      string  `json:"line1"`
	Line2      *string `json:"line2,omitzero"`
	PostalCode string  `json:"postal_code"`
}

// Address is a label that a member has saved under a name.
type Address struct {
	ID string `json:"id"`
	Label
}
