package purchase

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/satchel-mcp/satchel/internal/platform/egress"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/redact"
)

const (
	redacted = "[redacted]"
	// A token shorter than minSecretBytes is no secret, and replacing it would garble the text.
	minSecretBytes = 8
	unknownType    = "application/octet-stream"
)

// paidContentOf is contentOf for an answer to a token. It names where a redirect led,
// and keeps for the owner a location from which a result hides anything.
func paidContentOf(o outcome, token string) (*content, func() io.Reader) {
	// An app that fetched a link which has failed could buy it again, or use it up.
	if o.redirected && o.worked() && (o.response.Cut != nil || o.response.Header.Get("Location") == "") {
		o.response.Header.Set("Location", o.response.URL.String())
	}
	hide := hiderOf(token)
	c, answer := contentOf(o.response, hide)
	if location := locationOf(o.response); hasSecret([]byte(location), hide) {
		c.OriginalLocation = fmt.Sprintf("%.*s", pageBytes, location)
	}
	return c, answer
}

func hasSecret(text []byte, hide func([]byte) []byte) bool {
	return redact.Text(string(hide(text))) != string(text)
}

// hiderOf returns what takes a token out of a text, in case the server echoes it.
func hiderOf(token string) func([]byte) []byte {
	if len(strings.TrimRight(token, "=")) < minSecretBytes {
		return hideNothing
	}
	spellings := redact.Spellings(token)
	return func(text []byte) []byte {
		if !spellings.Match(text) {
			return text
		}
		return spellings.ReplaceAllLiteral(text, []byte(redacted))
	}
}

func hideNothing(text []byte) []byte { return text }

// locationOf is the header as a whole URL, or empty.
func locationOf(response *egress.Response) string {
	header := response.Header.Get("Location")
	if to, err := response.URL.Parse(header); err == nil && header != "" {
		return to.String()
	}
	return header
}

// contentOf says what an answer is, and gives readers of its body. Text is converted to UTF-8.
func contentOf(response *egress.Response, hide func([]byte) []byte) (*content, func() io.Reader) {
	clean := func(header string, limit int) string {
		return fmt.Sprintf("%.*s", limit, redact.Text(string(hide([]byte(header)))))
	}
	c := &content{Status: response.Status, ContentType: clean(response.Header.Get("Content-Type"), 200), Location: clean(locationOf(response), maxURLBytes)}
	if response.Cut != nil {
		c.Cut, c.TooLong = clean(fault.From(response.Cut).Message, maxURLBytes), errors.Is(response.Cut, egress.ErrTooLong)
	}
	var charset encoding.Encoding
	c.Kind, c.MediaType, charset = sniff(c.ContentType, response.Body, c.whole())
	if c.Kind != textKind {
		return c, func() io.Reader { return bytes.NewReader(response.Body) }
	}
	if bytes.IndexByte(response.Body, 0) >= 0 { // In UTF-16 a token has other bytes.
		response.Body, _, _ = transform.Bytes(unicode.BOMOverride(charset.NewDecoder()), response.Body) // A decoder replaces what it cannot read.
		charset = unicode.UTF8
	}
	if len(response.Body) <= pageBytes && c.whole() && hasSecret(response.Body, hide) {
		c.Original = response.Body
	}
	response.Body = hide(response.Body)
	return c, func() io.Reader {
		return transform.NewReader(bytes.NewReader(response.Body), unicode.BOMOverride(charset.NewDecoder()))
	}
}

// sniff believes the bytes before the header, since a model's API refuses an
// image of the wrong type.
func sniff(header string, body []byte, whole bool) (_ kind, mediaType string, charset encoding.Encoding) {
	declared, parameters, _ := mime.ParseMediaType(header)
	detected, detectedParameters, _ := mime.ParseMediaType(http.DetectContentType(body))
	charset, _ = htmlindex.Get(parameters["charset"])
	if !whole {
		body = wholeRunes(body)
	}
	isUTF8 := utf8.Valid(body) && bytes.IndexByte(body, 0) < 0
	family := func(name string) string { family, _, _ := strings.Cut(name, "/"); return family }
	hasMark := strings.HasPrefix(detectedParameters["charset"], "utf-16")
	if hasMark && !mayBeUTF16(declared, body) {
		detected, hasMark = unknownType, false
	}
	isUTF16 := strings.HasPrefix(strings.ToLower(parameters["charset"]), "utf-16") || hasMark
	looksLikeText := family(detected) == "text"

	switch {
	case detected == "application/pdf":
		return binaryKind, detected, nil
	case charset != nil && (isUTF8 || isUTF16 || looksLikeText):
		return textKind, cmp.Or(declared, detected), charset
	case isUTF8, isUTF16:
		return textKind, cmp.Or(declared, detected), unicode.UTF8 // A byte order mark overrides it.
	case looksLikeText && family(declared) == "text":
		return textKind, declared, charmap.Windows1252
	}
	mediaType = cmp.Or(declared, detected)
	if family(detected) == "image" || declared == unknownType && !looksLikeText {
		mediaType = detected
	}
	switch {
	// Models read these four, and a host may fail the whole turn on another.
	case mediaType == "image/png", mediaType == "image/jpeg", mediaType == "image/gif", mediaType == "image/webp":
		return imageKind, mediaType, nil
	case family(mediaType) == "audio":
		return audioKind, mediaType, nil
	default:
		return binaryKind, mediaType, nil
	}
}

// mayBeUTF16 doubts a byte order mark, since raw audio, for one, can start with the same two bytes.
func mayBeUTF16(declared string, body []byte) bool {
	if declared == "" && len(body) <= pageBytes {
		text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), body)
		return err == nil && !bytes.ContainsRune(text, utf8.RuneError)
	}
	return strings.HasPrefix(declared, "text/") || strings.HasSuffix(declared, "json") || strings.HasSuffix(declared, "xml")
}

// wholeRunes drops a character that is cut short at the end.
func wholeRunes(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) {
			if !utf8.FullRune(text[i:]) {
				return text[:i]
			}
			break
		}
	}
	return text
}
