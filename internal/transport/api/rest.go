package api

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/transport/edge"
)

// Mount adds the REST routes.
func (r *Registry) Mount(mux *http.ServeMux) {
	for _, op := range r.operations {
		switch {
		case op.LNURL:
			r.mountLNURL(mux, op)
		case op.ID == createAPIToken:
			mux.Handle(op.Route, r.withNostrAuth(op, r.serve(op)))
		case op.Route != "":
			mux.Handle(op.Route, r.serve(op))
		}
	}
	document := sync.OnceValues(r.openAPI)
	mux.HandleFunc("GET /api/openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		body, err := document()
		if err != nil {
			edge.WriteError(w, err)
			return
		}
		w.Header().Set("Access-Control-Allow-Origin", "*")
		writeJSON(w, http.StatusOK, body)
	})
	mux.HandleFunc("GET /healthz", r.serveHealth)
	mux.Handle(unknownRoutes, noRoute(mux))
}

// serveHealth fails while the store cannot be written, since no payment can then be made.
func (r *Registry) serveHealth(w http.ResponseWriter, request *http.Request) {
	if err := r.CheckStore(request.Context()); err != nil {
		edge.LogFailure(w, err)
		problem := edge.ProblemOf(fault.New(fault.Internal, "The store cannot be written, so no payment can be made. The server's log has the cause."))
		edge.WriteJSON(w, http.StatusServiceUnavailable, failure{problem})
		return
	}
	writeJSON(w, http.StatusOK, []byte(`{"status":"ok"}`))
}

func (r *Registry) serve(op *Operation) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		caller, err := r.authenticate(request, op)
		if err == nil {
			err = r.Throttle(request.Context(), caller, 1)
		}
		if err != nil {
			r.Refuse(w, err)
			return
		}
		op.Call(request.Context(), caller, func() (Arguments, error) { return op.argumentsOf(request) }).write(w, op)
	}
}

// readBody returns the body as it was sent, and the arguments in it. A file saved
// on Windows may start with a byte order mark.
func readBody(request *http.Request) (body []byte, arguments Arguments, err error) {
	if body, err = io.ReadAll(request.Body); err != nil {
		return nil, nil, err
	}
	arguments, err = ParseArguments(bytes.TrimPrefix(body, []byte("\ufeff")))
	return body, arguments, err
}

// argumentsOf gathers arguments from the body, the query and the path. All are
// read on every method, so that a dryRun in the wrong place still holds.
func (op *Operation) argumentsOf(request *http.Request) (Arguments, error) {
	_, arguments, err := readBody(request)
	if err != nil {
		return nil, err
	}
	values, err := url.ParseQuery(request.URL.RawQuery)
	if err != nil {
		return nil, invalid("The query is not valid: %v.", err)
	}
	for name := range op.InputSchema().Properties {
		if value := request.PathValue(name); value != "" {
			values.Add(name, value)
		}
	}
	for name, given := range values {
		if _, twice := arguments[name]; twice || len(given) > 1 {
			return nil, invalid("The argument %s is given more than once.", quote(name))
		}
		arguments[name] = given[0]
	}
	return arguments, nil
}

func (o Outcome) write(w http.ResponseWriter, op *Operation) {
	status := op.successStatus()
	if o.Problem != nil {
		status = o.Problem.Code.HTTPStatus()
		o.Problem.SetRetryAfter(w)
		if o.Problem.Code == fault.Internal {
			edge.LogFailure(w, o.Cause)
		}
	}
	writeJSON(w, status, o.JSON)
}

func writeJSON(w http.ResponseWriter, status int, body []byte) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write(body) // The caller may have gone.
}

const unknownRoutes = "/api/"

// noRoute gives the mux's own 404 and 405 the form of every other error.
func noRoute(mux *http.ServeMux) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		var allowed []string
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			if _, pattern := mux.Handler(&http.Request{Method: method, URL: request.URL}); pattern != unknownRoutes {
				allowed = append(allowed, method)
			}
		}
		if len(allowed) == 0 {
			edge.WriteError(w, fault.New(fault.NotFound, "There is no such route. /api/openapi.json describes them all."))
			return
		}
		allow := strings.Join(allowed, ", ")
		w.Header().Set("Allow", allow)
		edge.WriteJSON(w, http.StatusMethodNotAllowed, failure{edge.ProblemOf(invalid("This route takes %s only.", allow))})
	}
}
