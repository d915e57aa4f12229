package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// wantsJSON tells the pages' scripts, and other programs, from a plain form or link.
func (v *visit) wantsJSON() bool {
	return v.r.Header.Get("Accept") == "application/json" || strings.HasPrefix(v.r.URL.Path, "/api/")
}

func (v *visit) json(body any) error {
	edge.WriteJSON(v.w, http.StatusOK, body)
	return nil
}

func (v *visit) redirect(location string) error {
	v.w.Header().Set("Location", location)
	v.w.Header().Set("Cache-Control", "no-store")
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// done ends an action by naming the next page and the confirmation to show there.
func (v *visit) done(location, notice string) error {
	if v.wantsJSON() {
		return v.json(map[string]string{"location": location, "notice": notice})
	}
	return v.redirect(location)
}

// doneUnless is done, for an action that is one call to a service.
func (v *visit) doneUnless(err error, location, notice string) error {
	if err != nil {
		return err
	}
	return v.done(location, notice)
}

// reveal ends an action with a secret that is shown this once.
func (v *visit) reveal(secret string) error {
	return v.json(map[string]string{"reveal": secret})
}

func (v *visit) fail(err error) {
	if !v.wantsJSON() {
		v.site.Error(v.w, v.r, err)
		return
	}
	problem := v.site.Problem(v.r, err)
	problem.SetRetryAfter(v.w)
	edge.WriteJSON(v.w, problem.Code.HTTPStatus(), struct {
		Error       edge.Problem `json:"error"`
		NeedsSignIn bool         `json:"needsSignIn,omitempty"`
	}{problem, errors.Is(err, errSignedOut) || errors.Is(err, account.ErrStaleSignIn)})
}
