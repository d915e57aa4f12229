package bridge

import (
	"cmp"
	"strings"
	"unicode"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const maxProfileLength = 48

// knownHosts are tried in order, since Cursor calls itself "cursor-vscode".
var knownHosts = []struct{ substring, name string }{
	{"claude-code", "Claude Code"},
	{"claude", "Claude"},
	{"chatgpt", "ChatGPT"},
	{"openai", "ChatGPT"},
	{"cursor", "Cursor"},
	{"visual-studio-code", "VS Code"},
	{"vscode", "VS Code"},
}

// identify returns the name for the consent page, and a file name that gives
// each host, known or not, a connection of its own.
func identify(info *mcp.Implementation) (name, profile string) {
	if info != nil {
		words := strings.FieldsFunc(strings.ToLower(info.Name), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
		runes := []rune(strings.Join(words, "-"))
		profile = string(runes[:min(len(runes), maxProfileLength)])
	}
	for _, host := range knownHosts {
		if strings.Contains(profile, host.substring) {
			return host.name, profile
		}
	}
	return "Satchel bridge", cmp.Or(profile, "unnamed")
}
