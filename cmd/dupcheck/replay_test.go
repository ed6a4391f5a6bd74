package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAReplayMustKeepWhatNamesTheResult(t *testing.T) {
	created := func(body string) response { return response{status: 201, body: body} }
	at := func(location string) response { return response{status: 201, location: location} }
	for _, c := range []struct {
		first, replay response
		loss          string
	}{
		{created(`{"id": 9007199254740993}`), created(`{"id": 9007199254740992}`), "another id"},
		{created(`{"orderId": 1, "productId": 7}`), created(`{"orderId": 2, "productId": 7}`), "another id"},
		{at("/orders/1"), at("/orders/2"), "another id"},
		{created(`{"orderId": 1, "productId": 7}`), created(`{"orderId": null, "productId": 7}`), "without the id"},
		{created(`{"result": {"ticket": {"id": 1}}}`), created(`{"result": "duplicate"}`), "without the id"},
		{created(`{"id": 1}`), created(`{"quantity": 1}`), "without the id"},
		{created("Paid."), created(" {}\n"), "empty body"},
		{at("/orders/1"), at(""), "without the Location"},

		{created(`{"id": 1, "trace_id": "a"}`), created(`{"trace_id": "b", "id": "1"}`), "^$"},
		{created(`{"id": 1}`), created(`{"payment_id": 1, "order_id": 2}`), "^$"},
		{created(`{"paid": true, "valid": 1}`), created(`{"replayed": true}`), "^$"},
	} {
		assert.Regexp(t, c.loss, c.replay.lossFrom(c.first), "%#v", c)
	}
}
