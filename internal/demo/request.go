package demo

import (
	"example.com/pointshop/internal/order"
	"example.com/pointshop/internal/web"
)

func readRequest(in *web.Input) order.Request {
	req := order.Request{Member: in.Caller.ID, ProductID: in.ID("product_id"), Quantity: in.Int("quantity", 1, 100), AddressID: in.ID("address_id")}
	if in.Has("checkout_id") {
		req.CheckoutID = new(in.ID("checkout_id"))
	}
	if in.Has("expected_unit_price") {
		req.ExpectedUnitPrice = new(in.Int("expected_unit_price", 1, web.MaxAmount))
	}
	return req
}
