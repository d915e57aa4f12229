package shop

import (
	"encoding/base64"
	"image"
	"image/color"
	"image/png"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// Each price buys a credential that works for that item from then on.
const (
	ForecastPrice = 15 * msat.Sat
	ImagePrice    = 25 * msat.Sat
	ReportPrice   = 40 * msat.Sat
)

// What the forecast and the report say.
const (
	Forecast = "Clear skies, with scattered lightning."
	Report   = "After long study: the lightning came before the thunder."
)

// ReportTime is longer than a call can wait.
const ReportTime = 35 * time.Second

func forecast(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, map[string]any{"forecast": Forecast})
}

// sunset draws a sun on the horizon.
func sunset(w http.ResponseWriter, _ *http.Request) {
	const side, horizon, radius = 256, 170, 60
	picture := image.NewRGBA(image.Rect(0, 0, side, side))
	for y := range side {
		for x := range side {
			shade := color.RGBA{R: 250, G: uint8(200 - y/2), B: 120, A: 255} //nolint:gosec // It is from 73 to 200.
			if dx, dy := x-side/2, y-horizon; y > horizon {
				shade = color.RGBA{R: 30, G: 50, B: 110, A: 255}
			} else if dx*dx+dy*dy < radius*radius {
				shade = color.RGBA{R: 255, G: 235, B: 150, A: 255}
			}
			picture.SetRGBA(x, y, shade)
		}
	}
	w.Header().Set("Content-Type", "image/png")
	_ = png.Encode(w, picture) // Only a client that left can fail it.
}

func report(w http.ResponseWriter, _ *http.Request) {
	// The work is the seller's, and not bound by the deadline of an instance that hosts the shop.
	time.Sleep(ReportTime)
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, Report)
}

// sell puts deliver behind an L402 challenge.
func (s *Shop) sell(what string, price msat.Amount, deliver http.HandlerFunc) http.HandlerFunc {
	description := what + " from the sandbox shop"
	return func(w http.ResponseWriter, r *http.Request) {
		if s.paidFor(description, r.Header.Get("Authorization")) {
			deliver(w, r)
			return
		}
		invoice, err := s.Network.Mint(simnet.Order{Amount: price, Payee: nodeName, Description: description})
		if err != nil {
			answer(w, http.StatusInternalServerError, map[string]any{"error": err.Error()})
			return
		}
		// Clients treat the macaroon as opaque, and the shop's books say what a
		// hash bought, so the hash is enough.
		macaroon := base64.StdEncoding.EncodeToString([]byte(invoice.PaymentHash))
		w.Header().Set("WWW-Authenticate", `L402 macaroon="`+macaroon+`", invoice="`+invoice.Text+`"`)
		answer(w, http.StatusPaymentRequired, map[string]any{"error": "Payment required.", "priceSats": price.SatsUp()})
	}
}

func (s *Shop) paidFor(description, authorization string) bool {
	scheme, credential, _ := strings.Cut(authorization, " ")
	macaroon, preimage, _ := strings.Cut(credential, ":")
	hash, err := base64.StdEncoding.DecodeString(macaroon)
	if err != nil || !strings.EqualFold(scheme, "L402") || !bolt11.ProvesPayment(preimage, string(hash)) {
		return false
	}
	invoice, found := s.Network.Minted(string(hash))
	return found && invoice.Description == description
}
