package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// wantsJSON is true for page scripts and other programs, and false for a plain form or link.
func (req *request) wantsJSON() bool {
	return req.r.Header.Get("Accept") == "application/json" || strings.HasPrefix(req.r.URL.Path, "/api/")
}

func (req *request) json(body any) error {
	edge.WriteJSON(req.w, http.StatusOK, body)
	return nil
}

func (req *request) redirect(location string) error {
	req.w.Header().Set("Location", location)
	req.w.Header().Set("Cache-Control", "no-store")
	req.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// succeed answers a form with the next page and the notice to show there.
func (req *request) succeed(location, notice string) error {
	if req.wantsJSON() {
		return req.json(map[string]string{"location": location, "notice": notice})
	}
	return req.redirect(location)
}

// finish returns err if there is one, and otherwise calls succeed.
func (req *request) finish(err error, location, notice string) error {
	if err != nil {
		return err
	}
	return req.succeed(location, notice)
}

// reveal answers a form with a secret that the page shows once.
func (req *request) reveal(secret string) error {
	return req.json(map[string]string{"reveal": secret})
}

func (req *request) fail(err error) {
	if !req.wantsJSON() {
		req.site.ErrorIn(req.w, req.r, req.withNotices(page.View{}), err)
		return
	}
	problem := req.site.Problem(req.r, err)
	problem.SetRetryAfter(req.w)
	edge.WriteJSON(req.w, problem.Code.HTTPStatus(), struct {
		Error       edge.Problem `json:"error"`
		NeedsSignIn bool         `json:"needsSignIn,omitempty"`
		Remedy      remedy       `json:"remedy,omitzero"`
	}{problem, errors.Is(err, errSignedOut) || errors.Is(err, account.ErrStaleSignIn), remedies[problem.Code]})
}

// remedy is a link that follows a form's refusal. An empty path loads the page again.
type remedy struct {
	Label string `json:"label"`
	Path  string `json:"path"`
}

var remedies = map[fault.Code]remedy{
	fault.Conflict:       {Label: "See what holds now"},
	fault.NotFound:       {Label: "Reload the page"},
	fault.WalletNotFound: {"See your wallets", homePath},
}
