package page

import (
	"net/http"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

var errorPage = New(files, nil, "error.html")

type errorView struct{ Title, Message string }

// Error shows err as a page.
func (k *Kit) Error(w http.ResponseWriter, r *http.Request, err error) { k.ErrorIn(w, r, View{}, err) }

// ErrorIn shows err as a page that has the notices of v.
func (k *Kit) ErrorIn(w http.ResponseWriter, r *http.Request, v View, err error) {
	problem := k.Problem(r, err)
	problem.SetRetryAfter(w)
	v.Title, v.Status, v.Narrow = "That did not work", problem.Code.HTTPStatus(), true
	if v.Status == http.StatusNotFound {
		v.Title = "Nothing here"
	}
	v.Data = errorView{v.Title, problem.Message}
	k.Render(w, r, errorPage, v)
}

// Problem returns what a person is told of err, and logs a server error's cause.
func (k *Kit) Problem(r *http.Request, err error) edge.Problem {
	known, problem := fault.From(err), edge.ProblemOf(err)
	if known.Cause != nil && known.Code.HTTPStatus() >= http.StatusInternalServerError {
		k.Log.ErrorContext(r.Context(), "page failed", "error", err)
	}
	problem.Message = redact.Text(known.ForPerson())
	return problem
}
