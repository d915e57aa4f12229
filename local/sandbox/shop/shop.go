// Package shop is something to pay on a simulated network: a lightning address
// (LUD-06, 12, 16 and 21), a voucher (LUD-10) and three items behind L402.
package shop

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/lnurl"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// Username is the shop's name in its lightning address. LUD-16 allows it and
// Satchel does not, so it can share a host with an instance and hide nobody.
const Username = "_shop"

// The paths that the shop answers on. All but the first start with Prefix.
const (
	AddressPath  = "/.well-known/lnurlp/" + Username
	Prefix       = "/sandbox/shop/"
	CallbackPath = Prefix + "invoice"
	VerifyPath   = Prefix + "verify/"
	ForecastPath = Prefix + "forecast"
	ImagePath    = Prefix + "image"
	ReportPath   = Prefix + "report"
	VoucherPath  = Prefix + "voucher"
)

const nodeName = "shop"

// Shop sells at an origin, such as http://localhost:8080.
type Shop struct {
	Origin  string
	Network *simnet.Network
}

// Handler serves AddressPath and everything under Prefix.
func (s *Shop) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+AddressPath, s.payRequest)
	mux.HandleFunc("GET "+CallbackPath, s.invoice)
	mux.HandleFunc("GET "+VerifyPath+"{paymentHash}", s.verify)
	mux.HandleFunc("GET "+VoucherPath, s.voucher)
	mux.HandleFunc(ForecastPath, s.sell("Weather forecast", ForecastPrice, forecast))
	mux.HandleFunc(ImagePath, s.sell("Picture", ImagePrice, sunset))
	mux.HandleFunc(ReportPath, s.sell("Slow report", ReportPrice, report))
	return mux
}

// Address is the shop's lightning address.
func (s *Shop) Address() string {
	_, host, _ := strings.Cut(s.Origin, "://")
	return Username + "@" + host
}

// ForecastURL is the API that costs ForecastPrice.
func (s *Shop) ForecastURL() string { return s.Origin + ForecastPath }

// ImageURL is a PNG that costs ImagePrice.
func (s *Shop) ImageURL() string { return s.Origin + ImagePath }

// ReportURL costs ReportPrice, and then takes ReportTime.
func (s *Shop) ReportURL() string { return s.Origin + ReportPath }

// VoucherLink is an LNURL that costs VoucherPrice.
func (s *Shop) VoucherLink() string { return lnurl.Encode(s.Origin + VoucherPath) }

func answer(w http.ResponseWriter, status int, body map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) //nolint:errchkjson // Only a client that left can fail it.
}
