package function

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/service/sesv2"
	"github.com/aws/aws-sdk-go-v2/service/sesv2/types"

	"github.com/satchel-mcp/satchel/internal/app/cloud"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
)

// ses is a mail.Sender. SES builds the headers, so no text can add one.
type ses struct {
	client *sesv2.Client
	from   string
}

func newSES(account cloud.Account, from string) ses {
	return ses{client: sesv2.NewFromConfig(account.Config), from: from}
}

func (s ses) Send(ctx context.Context, m mail.Message) error {
	utf8 := func(text string) *types.Content { return &types.Content{Data: &text, Charset: new("UTF-8")} }
	_, err := s.client.SendEmail(ctx, &sesv2.SendEmailInput{
		FromEmailAddress: &s.from,
		Destination:      &types.Destination{ToAddresses: []string{m.To}},
		Content:          &types.EmailContent{Simple: &types.Message{Subject: utf8(m.Subject), Body: &types.Body{Text: utf8(m.Text)}}},
	})
	return err
}
