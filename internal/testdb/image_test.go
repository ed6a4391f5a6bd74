package testdb

import (
	"testing"

	"github.com/moby/moby/api/pkg/authconfig"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPullUsesTheRegistryPrefixAndCredentials(t *testing.T) {
	t.Setenv("TESTCONTAINERS_HUB_IMAGE_NAME_PREFIX", "mirror.example/hub")
	t.Setenv("DOCKER_AUTH_CONFIG", `{"auths": {"mirror.example": {"username": "demo", "password": "demo"}}}`)

	image, options := asTestcontainersWould(t.Context(), "postgres:17")
	assert.Equal(t, "mirror.example/hub/postgres:17", image)
	credentials, err := authconfig.Decode(options.RegistryAuth)
	require.NoError(t, err)
	assert.Equal(t, "demo", credentials.Username)

	image, _ = asTestcontainersWould(t.Context(), "other.example/postgres:17")
	assert.Equal(t, "other.example/postgres:17", image)
}
