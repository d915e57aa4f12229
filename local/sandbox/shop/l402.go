package shop

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/bolt11"
	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// ForecastPrice buys a credential that works from then on.
const ForecastPrice = 15 * msat.Sat

// Forecast is what the API sells.
const Forecast = "Clear skies, with scattered lightning."

const forecastDescription = "Weather forecast from the sandbox shop"

func (s *Shop) forecast(w http.ResponseWriter, r *http.Request) {
	if s.paidFor(r.Header.Get("Authorization")) {
		answer(w, http.StatusOK, map[string]any{"forecast": Forecast})
		return
	}
	invoice, err := s.Network.Mint(simnet.Order{Amount: ForecastPrice, Payee: nodeName, Description: forecastDescription})
	if err != nil {
		answer(w, http.StatusInternalServerError, map[string]any{"error": err.Error()})
		return
	}
	// Clients treat the macaroon as opaque, and the shop's books say what a
	// hash bought, so the hash is enough.
	macaroon := base64.StdEncoding.EncodeToString([]byte(invoice.PaymentHash))
	w.Header().Set("WWW-Authenticate", `L402 macaroon="`+macaroon+`", invoice="`+invoice.Text+`"`)
	answer(w, http.StatusPaymentRequired, map[string]any{"error": "Payment required.", "priceSats": ForecastPrice.SatsUp()})
}

func (s *Shop) paidFor(authorization string) bool {
	scheme, credential, _ := strings.Cut(authorization, " ")
	macaroon, preimage, _ := strings.Cut(credential, ":")
	hash, err := base64.StdEncoding.DecodeString(macaroon)
	if err != nil || !strings.EqualFold(scheme, "L402") || !bolt11.ProvesPayment(preimage, string(hash)) {
		return false
	}
	invoice, found := s.Network.Minted(string(hash))
	return found && invoice.Description == forecastDescription
}
