package page

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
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

var assets, _ = fs.Sub(files, "assets") // The name is valid.

// One version covers all assets, since each is served with those that it imports.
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

// ServeAsset serves a file of assets/, bundled with what it imports.
func ServeAsset(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	content, err := bundle(assets, name)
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
	_, _ = io.WriteString(w, content) //nolint:gosec // Embedded files.
}
