//go:build unix

package emulator

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/local/test/stack"
)

var signer = regexp.MustCompile(`Credential=([^/]+)/[^/]+/[^/]+/([^/]+)/`)

// call is one request of a function to AWS.
type call struct {
	w        http.ResponseWriter
	r        *http.Request
	body     []byte
	function *stack.Function
}

// serveAWS stands in for the AWS services that the functions call.
func (s *Server) serveAWS(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	signed := signer.FindStringSubmatch(r.Header.Get("Authorization"))
	if err != nil || signed == nil {
		http.Error(w, "the request is incomplete or unsigned", http.StatusBadRequest)
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	c := call{w: w, r: r, body: body, function: s.Stack.Functions[signed[1]]}
	switch service := signed[2]; {
	case service == "dynamodb":
		s.serveDynamoDB(c)
	case service == "secretsmanager":
		s.serveSecret(c)
	case service == "lambda" && strings.HasSuffix(r.URL.Path, "/invocations") && r.Header.Get("X-Amz-Invocation-Type") == "Event":
		s.serveInvoke(c)
	case service == "ses" && r.URL.Path == "/v2/email/outbound-emails":
		s.serveMail(c)
	default:
		s.t.Errorf("%s made a call that is not emulated: %s %s of %s", c.function.Name, r.Method, r.URL.Path, service)
		refuse(w, "UnknownOperationException", nil)
	}
}

// allowed fails the test, and the call, unless the function's policy allows it.
func (s *Server) allowed(c call, action, resource string, keys map[string]string) bool {
	if c.function.Allows(action, resource, keys) {
		return true
	}
	s.t.Errorf("template.yaml does not allow %s to call %s on %s", c.function.Name, action, resource)
	refuse(c.w, "AccessDeniedException", nil)
	return false
}

func tableARN(name string) string { return "table/" + name }

func (s *Server) serveDynamoDB(c call) {
	type onTable struct{ TableName, IndexName string }
	var input struct {
		onTable
		RequestItems  map[string]json.RawMessage
		TransactItems []map[string]onTable
	}
	_ = json.Unmarshal(c.body, &input) // DynamoDB Local refuses what is malformed.

	needed := map[[2]string]bool{}
	for table := range input.RequestItems {
		needed[[2]string{operation(c.r), table}] = true
	}
	for _, part := range input.TransactItems {
		for kind, on := range part {
			needed[[2]string{kind + "Item", on.TableName}] = true
		}
	}
	if input.IndexName != "" {
		input.TableName += "/index/" + input.IndexName
	}
	if len(needed) == 0 {
		needed[[2]string{operation(c.r), input.TableName}] = true
	}
	for need := range needed {
		if !s.allowed(c, "dynamodb:"+need[0], tableARN(need[1]), nil) {
			return
		}
	}
	s.DynamoDB.ServeHTTP(c.w, c.r)
}

func (s *Server) serveSecret(c call) {
	var input struct{ SecretID string }
	_ = json.Unmarshal(c.body, &input) // No policy names the empty ID.
	if s.allowed(c, "secretsmanager:"+operation(c.r), input.SecretID, nil) {
		answer(c.w, http.StatusOK, map[string]any{"SecretString": s.options.Key})
	}
}

func (s *Server) serveInvoke(c call) {
	id := path.Base(path.Dir(c.r.URL.Path))
	if !s.allowed(c, "lambda:InvokeFunction", id+".Arn", nil) {
		return
	}
	for name, f := range s.Stack.Functions {
		if f.ID == id {
			s.background.Go(func() { s.invokeAsync(name, c.body) })
		}
	}
	c.w.WriteHeader(http.StatusAccepted)
}

func (s *Server) serveMail(c call) {
	type text struct{ Data string }
	var input struct {
		FromEmailAddress string
		Destination      struct{ ToAddresses []string }
		Content          struct {
			Simple struct {
				Subject text
				Body    struct{ Text text }
			}
		}
	}
	_ = json.Unmarshal(c.body, &input) // No policy names the empty sender.
	identity := "arn:AWS::Partition:ses:AWS::Region:AWS::AccountId:identity/" + input.FromEmailAddress
	if !s.allowed(c, "ses:SendEmail", identity, map[string]string{"ses:FromAddress": input.FromEmailAddress}) {
		return
	}
	content := input.Content.Simple
	message := mail.Message{To: strings.Join(input.Destination.ToAddresses, ", "), Subject: content.Subject.Data, Text: content.Body.Text.Data}
	if s.options.Mail.Send(c.r.Context(), message) != nil {
		refuse(c.w, "MessageRejected", nil)
		return
	}
	answer(c.w, http.StatusOK, map[string]any{"MessageId": "emulated"})
}
