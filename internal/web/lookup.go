package web

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/problem"
)

// Show tells an operator what one of a member's keys has answered.
func (k Keys) Show(ctx context.Context, in *Input) (Response, error) {
	member, key := auth.Caller{Role: auth.Member, ID: in.Member()}, in.Path("key")
	if err := in.Err(); err != nil {
		return Response{}, err
	}
	stored, found, err := k.Store.Lookup(ctx, member.String(), key)
	if err != nil {
		return Response{}, fmt.Errorf("look up the key: %w", err)
	}
	if !found {
		return Response{}, problem.NotFound.New("This key of the member's is unused, expired or still in flight.")
	}
	return JSON(http.StatusOK, map[string]any{
		"key": key, "status": stored.Status, "body": jsontext.Value(stored.Body), "expires_at": stored.ExpiresAt.UTC(),
	})
}
