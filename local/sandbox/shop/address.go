package shop

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

const (
	minSendable     = msat.Sat
	maxSendable     = 1_000_000 * msat.Sat
	maxCommentRunes = 140
	tipDescription  = "A tip for the sandbox shop"
)

func (s *Shop) metadata() string {
	text, _ := json.Marshal([][2]string{{"text/plain", tipDescription}, {"text/identifier", s.Address()}}) //nolint:errchkjson // Strings.
	return string(text)
}

func (s *Shop) payRequest(w http.ResponseWriter, _ *http.Request) {
	answer(w, http.StatusOK, map[string]any{
		"tag": "payRequest", "callback": s.Origin + CallbackPath, "metadata": s.metadata(),
		"minSendable": minSendable, "maxSendable": maxSendable, "commentAllowed": maxCommentRunes,
	})
}

func (s *Shop) invoice(w http.ResponseWriter, r *http.Request) {
	number, err := strconv.ParseInt(r.FormValue("amount"), 10, 64)
	amount, comment := msat.Amount(number), r.FormValue("comment")
	if err != nil || amount < minSendable || amount > maxSendable {
		refuse(w, "The amount is outside minSendable and maxSendable.")
		return
	}
	if utf8.RuneCountInString(comment) > maxCommentRunes {
		refuse(w, "The comment is longer than commentAllowed.")
		return
	}
	hash := sha256.Sum256([]byte(s.metadata()))
	order := simnet.Order{Amount: amount, Payee: nodeName, Description: tipDescription, DescriptionHash: hex.EncodeToString(hash[:])}
	if comment != "" {
		order.Description += ": " + comment
	}
	invoice, err := s.Network.Mint(order)
	if err != nil {
		refuse(w, err.Error())
		return
	}
	answer(w, http.StatusOK, map[string]any{"pr": invoice.Text, "routes": []string{}, "verify": s.Origin + VerifyPath + invoice.PaymentHash})
}

func (s *Shop) verify(w http.ResponseWriter, r *http.Request) {
	invoice, found := s.Network.Minted(r.PathValue("paymentHash"))
	if !found {
		refuse(w, "There is no such invoice.")
		return
	}
	status := map[string]any{"status": "OK", "settled": false, "preimage": nil, "pr": invoice.Invoice}
	if invoice.State == simnet.Settled {
		status["settled"], status["preimage"] = true, invoice.Preimage
	}
	answer(w, http.StatusOK, status)
}

// refuse answers 200, as LNURL servers do.
func refuse(w http.ResponseWriter, reason string) {
	answer(w, http.StatusOK, map[string]any{"status": "ERROR", "reason": reason})
}
