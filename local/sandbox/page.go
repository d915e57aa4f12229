package sandbox

import (
	"cmp"
	"embed"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/mail"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
	"github.com/satchel-mcp/satchel/local/sandbox/shop"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

const (
	shownOrders         = 5
	maxInvoiceSats      = 10_000_000
	maxDescriptionBytes = 500
)

var sample = simnet.Order{Amount: 21 * msat.Sat, Description: "A coffee for 21 sats", Expiry: 24 * time.Hour}

//go:embed page.html hub.html
var files embed.FS

var toolsPage = page.New(files, nil, "page.html")

// tools is what the page shows.
type tools struct {
	*World
	Typed             url.Values
	Minted            simnet.Transaction
	Recent            []simnet.Transaction
	Mail              []mail.Message
	Sent              []notify.Sent
	ReceiverURL       string
	Behaviours        []behaviour
	Behaviour         behaviour
	ForecastPriceSats int64
	Done, Problem     string
}

// notices are chosen by name, so that a crafted link cannot put its own text on the page.
var notices = map[string]string{
	"paid-in":   "The invoice is paid, and the wallet has the money.",
	"behaviour": "The wallets now behave that way.",
	"phone":     "The demo account has a pretend phone. Its pushes appear here.",
}

func (s *Sandbox) showPage(w http.ResponseWriter, r *http.Request) { s.render(w, r, nil) }

func (s *Sandbox) render(w http.ResponseWriter, r *http.Request, problem error) {
	world, err := s.World(r.Context())
	var minted simnet.Transaction
	if err == nil {
		minted, err = world.order(r.URL.Query().Get("order"))
	}
	if err != nil {
		s.kit.Error(w, r, err)
		return
	}
	faults := world.Wallets[0].Faults()
	data := tools{
		World: world, Typed: url.Values{"amount_sats": {"100"}}, Minted: minted,
		Recent: world.Orders(shownOrders), Mail: s.outbox.Messages(), Behaviours: behaviours,
		Sent: s.sent.all(), ReceiverURL: s.app.Config.Endpoint + receiverPath,
		Behaviour:         behaviours[max(0, slices.IndexFunc(behaviours, func(b behaviour) bool { return b.faults == faults }))],
		ForecastPriceSats: shop.ForecastPrice.SatsUp(), Done: notices[r.URL.Query().Get("done")],
	}
	maps.Copy(data.Typed, r.PostForm) // A refused form keeps what was typed.
	view := page.View{Title: "Sandbox tools", Data: &data}
	if problem != nil {
		shown := s.kit.Problem(r, problem)
		data.Problem, view.Status = shown.Message, shown.Code.HTTPStatus()
	}
	s.kit.Render(w, r, toolsPage, view)
}

// order finds the invoice that a link names. Without one it gives a sample that
// can be paid, so that the page always shows one.
func (w *World) order(paymentHash string) (simnet.Transaction, error) {
	if named, found := w.Minted(paymentHash); found {
		return named, nil
	}
	for _, recent := range w.Orders(shownOrders) {
		if recent.Description == sample.Description && recent.State == simnet.Pending && recent.ExpiresAt.Sub(w.Now()) > time.Hour {
			return recent, nil
		}
	}
	invoice, err := w.Mint(sample)
	minted, _ := w.Minted(invoice.PaymentHash)
	return minted, err
}

// form runs an action, which returns the query that shows its result.
func (s *Sandbox) form(action func(*World, *http.Request) (query string, err error)) http.Handler {
	return s.kit.SameOrigin(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		world, err := s.World(r.Context())
		var query string
		if err == nil {
			query, err = action(world, r)
		}
		if err != nil {
			s.render(w, r, err)
			return
		}
		http.Redirect(w, r, Path+"?"+query, http.StatusSeeOther)
	}))
}

func mintInvoice(world *World, r *http.Request) (string, error) {
	sats, ok := page.ParseWhole(cmp.Or(strings.TrimSpace(r.FormValue("amount_sats")), "0"))
	if !ok || sats > maxInvoiceSats {
		return "", fault.New(fault.InvalidArgument, "The amount must be a whole number of sats, up to %s, or empty.", page.Sats(maxInvoiceSats))
	}
	description := strings.TrimSpace(r.FormValue("description"))
	if len(description) > maxDescriptionBytes || !utf8.ValidString(description) {
		return "", fault.New(fault.InvalidArgument, "The description must be text of at most %d bytes.", maxDescriptionBytes)
	}
	invoice, err := world.Mint(simnet.Order{Amount: msat.Amount(sats) * msat.Sat, Description: description})
	return "order=" + invoice.PaymentHash, err
}

func payIn(world *World, r *http.Request) (string, error) {
	invoice, err := bolt11.Decode(r.FormValue("bolt11"))
	if err != nil {
		return "", err
	}
	if _, err := world.PayIn(invoice.Text); err != nil {
		return "", fault.New(fault.InvalidInvoice, "The sandbox cannot pay this invoice: %s.", err)
	}
	return "done=paid-in", nil
}

func setBehaviour(world *World, r *http.Request) (string, error) {
	i := slices.IndexFunc(behaviours, func(b behaviour) bool { return b.Name == r.FormValue("behaviour") })
	if i < 0 {
		return "", fault.New(fault.InvalidArgument, "Choose one of the behaviours that the page lists.")
	}
	world.setFaults(behaviours[i].faults)
	return "done=behaviour", nil
}
