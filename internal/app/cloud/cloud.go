// Package cloud reaches the table and the secret of an instance on AWS, through
// the usual AWS settings. The Lambdas and the satchel command both use it.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/satchel-mcp/satchel/internal/platform/store/dynamo"
)

// answerTimeout ends an attempt early enough to retry it. A socket can die unnoticed
// while a Lambda is frozen, and the SDK would wait on it for ever.
const answerTimeout = 4 * time.Second

// Account holds the region and credentials for AWS calls.
type Account struct{ aws.Config }

// Open reads the AWS settings. It makes no request.
func Open(ctx context.Context) (Account, error) {
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.ResponseHeaderTimeout = answerTimeout })
	settings, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client))
	switch {
	case err != nil:
		return Account{}, fmt.Errorf("read the AWS settings: %w", err)
	case settings.Region == "":
		return Account{}, errors.New("the AWS settings name no region. Set AWS_REGION or AWS_PROFILE")
	}
	return Account{settings}, nil
}

// Table returns the store in the named table.
func (a Account) Table(name string) *dynamo.Store { return dynamo.New(a.Config, name) }

// Secret holds the text of an instance's key in Secrets Manager.
type Secret struct {
	client *secretsmanager.Client
	id     string
}

// Secret returns the secret with that name or ARN.
func (a Account) Secret(id string) Secret {
	return Secret{id: id, client: secretsmanager.NewFromConfig(a.Config, func(o *secretsmanager.Options) {
		if parsed, err := arn.Parse(id); err == nil {
			o.Region = parsed.Region
		}
	})}
}

// Read returns the current text.
func (s Secret) Read(ctx context.Context) ([]byte, error) {
	out, err := s.client.GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &s.id})
	if err != nil {
		return nil, err
	}
	return []byte(aws.ToString(out.SecretString)), nil
}

// Write makes text the current version.
func (s Secret) Write(ctx context.Context, text []byte) error {
	_, err := s.client.PutSecretValue(ctx, &secretsmanager.PutSecretValueInput{SecretId: &s.id, SecretString: new(string(text))})
	return err
}
