package token

import (
	"crypto/rand"
	"fmt"
	"math/big"
	"strings"

	"github.com/satchel-mcp/satchel/internal/lightning/pasted"
)

// NewCode returns six random digits, for a person to copy from a mail.
func NewCode() string {
	n, _ := rand.Int(rand.Reader, big.NewInt(1_000_000)) // It never fails.
	return fmt.Sprintf("%06d", n)
}

// CleanCode removes spaces, hyphens and invisible characters from a code, and reports
// whether six digits are left.
func CleanCode(typed string) (code string, wellFormed bool) {
	code = strings.ReplaceAll(pasted.Token(typed), "-", "")
	return code, len(code) == 6 && strings.Trim(code, "0123456789") == ""
}
