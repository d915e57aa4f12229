package client

// knownDocuments holds what the large hosts' metadata documents say. It stands
// in for a cached copy until one can be read: claude.ai answers 403 to some data
// centres, and Claude Code cannot be told to register instead.
var knownDocuments = map[string]Client{
	"https://claude.ai/oauth/mcp-oauth-client-metadata": {
		Name: "Claude", RedirectURIs: []string{"https://claude.ai/api/mcp/auth_callback"},
	},
	"https://claude.ai/oauth/claude-code-client-metadata": {
		Name: "Claude Code", RedirectURIs: []string{"http://localhost/callback", "http://127.0.0.1/callback"},
	},
	"https://chatgpt.com/oauth/client.json": {
		Name: "ChatGPT", RedirectURIs: []string{"https://chatgpt.com/connector_platform_oauth_redirect"},
	},
}
