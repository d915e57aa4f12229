package page

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"net/http"
	"path"
	"sync"
)

// AssetRoute is the pattern under which ServeAsset must be mounted.
const AssetRoute = "GET /assets/{version}/{name}"

// Package mime would read the system's tables on a cold start.
var assetTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

// One version covers all assets, so that scripts can import each other by name.
var assetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "assets/*")
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

func assetURL(name string) string { return "/assets/" + assetVersion() + "/" + name }

// ServeAsset serves the style sheet, the scripts and the logo.
func ServeAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	// During a deployment a page of one version may reach a process of another.
	caching := "no-store"
	if r.PathValue("version") == assetVersion() {
		caching = "public, max-age=31536000, immutable"
	}
	w.Header().Set("Cache-Control", caching)
	w.Header().Set("Content-Type", assetTypes[path.Ext(name)])
	_, _ = w.Write(content) //nolint:gosec // An embedded file.
}
