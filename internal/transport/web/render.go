package web

import (
	"cmp"
	"embed"
	"html/template"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

//go:embed templates
var templates embed.FS

// newPage returns the page made of the named files in templates.
func newPage(names ...string) *page.Template {
	paths := []string{"templates/frame.html"}
	for _, name := range names {
		paths = append(paths, "templates/"+name+".html")
	}
	return page.New(templates, template.FuncMap{"args": arguments, "accountName": accountName, "revision": account.Revision}, paths...)
}

// arguments lets a template pass several named values to another.
func arguments(pairs ...any) map[string]any {
	named := map[string]any{}
	for i := 0; i+1 < len(pairs); i += 2 {
		name, _ := pairs[i].(string)
		named[name] = pairs[i+1]
	}
	return named
}

// accountName is the account's name, or else its npub or ID, abbreviated.
func accountName(user account.Profile) string {
	return cmp.Or(user.Name, page.Short(cmp.Or(user.Npub, user.ID)))
}

// The sections of the app, by the path of their first page.
const (
	homePath      = page.Home
	appsPath      = "/wallet/apps"
	paymentsPath  = "/wallet/payments"
	invoicesPath  = "/wallet/invoices"
	addressesPath = "/wallet/addresses"
	accountPath   = "/wallet/account"
	adminPath     = "/admin"
)

func nav(caller *access.Caller, section string) []page.Link {
	links := []page.Link{
		{Label: "Wallet", Path: homePath, Icon: "wallet"},
		{Label: "Apps", Path: appsPath, Icon: "apps"},
		{Label: "Payments", Path: paymentsPath, Icon: "chart", CountsWaiting: true},
		{Label: "Receive", Path: invoicesPath, Icon: "at"},
		{Label: "Account", Path: accountPath, Icon: "person"},
	}
	if caller.Role.AtLeast(account.Viewer) {
		links = append(links, page.Link{Label: "Admin", Path: adminPath, Icon: "shield"})
	}
	for i := range links {
		links[i].Current = links[i].Path == section
	}
	return links
}

// show renders a page of one of the app's sections.
func (req *request) show(t *page.Template, section, title string, data any) error {
	return req.render(t, page.View{Title: title, Nav: nav(req.caller, section), Data: data})
}

// overlayView is for the dialog that asks for a new sign-in. It is empty when
// nobody is signed in.
type overlayView struct {
	AccountID string
	Methods   *signInMethods
	// Currency, if the owner chose one, makes the page's script fetch its price.
	Currency string
}

// render writes a page with the sign-in dialogs and the notices.
func (req *request) render(t *page.Template, view page.View) error {
	var overlay overlayView
	if req.signedIn() {
		methods, err := req.accountSignInMethods()
		if err != nil {
			return err
		}
		overlay = overlayView{AccountID: req.caller.AccountID, Methods: &methods, Currency: req.account().Currency}
	}
	view.Overlay, view.UsesRelays = overlay, true
	req.site.Render(req.w, req.r, t, req.withNotices(view))
	return nil
}

// withNotices tells the owner of maintenance, and of a pause. The overview has its own card for that.
func (req *request) withNotices(view page.View) page.View {
	if !req.signedIn() {
		return view
	}
	view.Paused = req.account().Paused && req.r.URL.Path != homePath
	if req.caller.Settings.Maintenance {
		view.Notice = "This instance is under maintenance, and agents cannot use it for now. " + req.caller.Settings.Notice
	}
	return view
}
