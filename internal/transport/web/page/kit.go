// Package page is what every HTML page shares: the layout, its assets, the
// security headers and the cleaning of untrusted text.
package page

import (
	"bytes"
	"log/slog"
	"net/http"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; manifest-src 'self'; base-uri 'none'; frame-ancestors 'none'"

// Kit renders pages for one instance.
type Kit struct {
	// Endpoint is the instance's canonical URL.
	Endpoint string
	// Sandbox puts the sandbox banner on every page.
	Sandbox bool
	Log     *slog.Logger
}

// View is one page, ready to render.
type View struct {
	Title string
	// Status is 200 if left out.
	Status int
	// Data is the dot of the template "content".
	Data any
	// Overlay is the dot of the template "overlay", which is for dialogs.
	Overlay any
	// Notice is the administrator's message, shown above the content.
	Notice string
	// Paused says above the content that spending is paused.
	Paused bool
	// Nav is the main navigation. Pages such as sign-in and consent have none.
	Nav []Link
	// Narrow lays the page out as one narrow column.
	Narrow bool
	// UsesRelays lets the page's scripts open WebSockets to other hosts.
	UsesRelays bool
	// RedirectsOffSite allows a form that is answered with a redirect to another site.
	// Browsers apply form-action to every hop after it, so no list of hosts would do.
	RedirectsOffSite bool
}

// Link is an entry of the navigation.
type Link struct {
	Label, Path, Icon string
	Current           bool
	// CountsWaiting gives it the number of payments that wait for approval.
	CountsWaiting bool
}

// Render writes a whole page, or none of it if the template fails.
func (k *Kit) Render(w http.ResponseWriter, r *http.Request, t *Template, v View) {
	var body bytes.Buffer
	frame := struct {
		View
		Sandbox bool
	}{v, k.Sandbox}
	if err := t.execute(&body, frame); err != nil {
		k.Log.ErrorContext(r.Context(), "render page", "title", v.Title, "error", err)
		http.Error(w, "Satchel could not show this page.", http.StatusInternalServerError)
		return
	}
	header := w.Header()
	header.Set("Content-Type", "text/html; charset=utf-8")
	header.Set("Content-Security-Policy", v.contentPolicy())
	header.Set("X-Frame-Options", "DENY")
	// With no-referrer, forms would send "Origin: null" and be refused.
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(max(v.Status, http.StatusOK))
	_, _ = body.WriteTo(w)
}

func (v View) contentPolicy() string {
	policy := contentPolicy + "; connect-src 'self'"
	if v.UsesRelays {
		policy += " wss: ws:"
	}
	if !v.RedirectsOffSite {
		policy += "; form-action 'self'"
	}
	return policy
}
