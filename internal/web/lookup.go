package web

import (
	"context"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"

	"example.com/pointshop/internal/auth"
	"example.com/pointshop/internal/problem"
)

// Show tells an operator which response one of a member's keys has stored.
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
		return Response{}, problem.NotFound.New("This key of the member's is unused, or still in flight.")
	}
	shown := map[string]any{"key": key, "status": stored.Status, "expired": stored.Expired, "location": nil, "body": nil, "expires_at": nil}
	if stored.Location != "" {
		shown["location"] = stored.Location
	}
	if !stored.Expired {
		shown["body"], shown["expires_at"] = jsontext.Value(stored.Body), stored.ExpiresAt.UTC()
	}
	return JSON(http.StatusOK, shown)
}
