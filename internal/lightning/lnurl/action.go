package lnurl

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/satchel-mcp/satchel/internal/platform/fault"
)

// maxActionBytes bounds what a payment keeps. The LUDs allow 144 characters of
// text, which servers exceed, and 4 KiB of ciphertext.
const maxActionBytes = 8 << 10

// SuccessAction is what a payee gives for a payment (LUD-09 and LUD-10).
type SuccessAction struct {
	// Tag is "message", "url" or "aes".
	Tag string `json:"tag"`
	// Text is the message, or the description of the URL or the secret.
	Text string `json:"text,omitempty"`
	URL  string `json:"url,omitempty"`
	// OffSite means that URL is not a web page on the callback's domain, as LUD-09 asks.
	OffSite    bool   `json:"offSite,omitempty"`
	Ciphertext []byte `json:"ciphertext,omitempty"`
	IV         []byte `json:"iv,omitempty"`
}

// successAction refuses what could not be shown after paying, as LUD-09 asks.
// It returns nil if the answer has none.
func (a answer) successAction() (*SuccessAction, error) {
	fields, _ := a.fields["successAction"].(map[string]any)
	given := answer{fields: fields, from: a.from}
	action := &SuccessAction{Tag: strings.ToLower(given.text("tag")), Text: given.text("description")}
	var flaw string
	switch action.Tag {
	case "", "message", "noop":
		if action.Tag, action.Text = "message", given.text("message"); action.Text == "" {
			return nil, nil
		}
	case "url":
		action.URL, action.OffSite = given.text("url"), true
		if link := given.link("url"); link != nil {
			action.URL, action.OffSite = link.String(), site(link) != site(a.from)
		} else if action.URL == "" {
			flaw = "lacks its url"
		}
	case "aes":
		action.Ciphertext, action.IV = given.base64("ciphertext"), given.base64("iv")
		if len(action.IV) != aes.BlockSize {
			flaw = "lacks an iv of 16 bytes in base64"
		} else if size := len(action.Ciphertext); size == 0 || size%aes.BlockSize != 0 {
			flaw = "lacks a ciphertext of whole AES blocks in base64"
		}
	default:
		flaw = "is not a message, a url or aes"
	}
	if len(action.Text)+len(action.URL)+len(action.Ciphertext) > maxActionBytes {
		flaw = "is longer than 8 KiB"
	}
	if flaw != "" {
		return nil, fault.New(fault.UpstreamFailed, "The successAction from %s %s, so what the payment buys would be lost.", a.from.Host, flaw)
	}
	return action, nil
}

func (a answer) base64(name string) []byte {
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(a.text(name), "="))
	if err != nil {
		return nil
	}
	return data
}

// Secret decrypts an aes action with the payment's preimage. It reports false
// unless that gives text.
func (s *SuccessAction) Secret(preimageHex string) (string, bool) {
	key, _ := hex.DecodeString(preimageHex)
	block, err := aes.NewCipher(key)
	if err != nil || len(s.Ciphertext) == 0 {
		return "", false
	}
	padded := make([]byte, len(s.Ciphertext))
	cipher.NewCBCDecrypter(block, s.IV).CryptBlocks(padded, s.Ciphertext)
	pad := padded[len(padded)-1]
	plain, found := bytes.CutSuffix(padded, bytes.Repeat([]byte{pad}, int(pad)))
	if !found || pad == 0 || pad > aes.BlockSize || !utf8.Valid(plain) {
		return "", false
	}
	return string(plain), true
}
