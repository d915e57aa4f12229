package shop

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/msat"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
)

// VoucherPrice is the one price of the voucher's link.
const VoucherPrice = 50 * msat.Sat

const voucherDescription = "A coffee voucher from the sandbox shop"

// VoucherCode is what paying the invoice of that hash reveals.
func VoucherCode(paymentHash string) string { return "COFFEE-" + strings.ToUpper(paymentHash[:6]) }

// voucher is a pay request and, with an amount, its own callback.
func (s *Shop) voucher(w http.ResponseWriter, r *http.Request) {
	switch r.FormValue("amount") {
	case "":
		answer(w, http.StatusOK, map[string]any{
			"tag": "payRequest", "callback": s.Origin + VoucherPath, "metadata": `[["text/plain","` + voucherDescription + `"]]`,
			"minSendable": VoucherPrice, "maxSendable": VoucherPrice,
		})
	case strconv.FormatInt(int64(VoucherPrice), 10):
		s.sellVoucher(w)
	default:
		refuse(w, "The amount is not the voucher's price.")
	}
}

func (s *Shop) sellVoucher(w http.ResponseWriter) {
	invoice, err := s.Network.Mint(simnet.Order{Amount: VoucherPrice, Payee: nodeName, Description: voucherDescription})
	if err != nil {
		refuse(w, err.Error())
		return
	}
	key, _ := hex.DecodeString(invoice.Preimage)
	block, _ := aes.NewCipher(key) // A preimage is 32 bytes.
	code, iv := []byte(VoucherCode(invoice.PaymentHash)), make([]byte, aes.BlockSize)
	pad := aes.BlockSize - len(code)%aes.BlockSize
	code = append(code, bytes.Repeat([]byte{byte(pad)}, pad)...) //nolint:gosec // At most 16.
	_, _ = rand.Read(iv)
	cipher.NewCBCEncrypter(block, iv).CryptBlocks(code, code)
	answer(w, http.StatusOK, map[string]any{
		"pr": invoice.Text, "routes": []string{},
		"successAction": map[string]any{"tag": "aes", "description": "Show this code at the counter", "ciphertext": code, "iv": iv},
	})
}
