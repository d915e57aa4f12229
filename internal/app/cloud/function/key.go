package function

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/app/cloud"
	"github.com/satchel-mcp/satchel/internal/platform/vault"
)

// loadKeys gives the development key to `sam local`, and to nothing else.
func loadKeys(ctx context.Context, account cloud.Account, secretID string) (*vault.Keyring, error) {
	switch {
	case secretID == "" && underSAMLocal():
		return vault.Parse([]byte(vault.DevelopmentKey))
	case secretID == "":
		return nil, app.BadSetting("key-secret", errors.New("a deployed function needs it"))
	}
	secret := account.Secret(secretID)
	// The check is part of every read, since the secret can change under a running function.
	return vault.Load(ctx, func(ctx context.Context) ([]byte, error) {
		text, err := secret.Read(ctx)
		if keys, notKeys := vault.Parse(text); notKeys == nil && keys.IsDevelopment() {
			return nil, errors.New("the secret holds the development key, which is public")
		}
		return text, err
	}, time.Now)
}

// underSAMLocal does not trust AWS_SAM_LOCAL alone, which a template could set.
// Lambda reserves the name of the log stream, and starts it with the date.
func underSAMLocal() bool {
	return os.Getenv("AWS_SAM_LOCAL") == "true" && os.Getenv("AWS_LAMBDA_LOG_STREAM_NAME") == "$LATEST"
}
