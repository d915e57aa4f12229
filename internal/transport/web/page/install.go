package page

import (
	"embed"
	"net/http"
)

//go:embed install
var installFiles embed.FS

// MountInstall serves what makes the web app installable. Browsers know these
// files by their URLs, which therefore have no version.
func MountInstall(mux *http.ServeMux) {
	for name, contentType := range map[string]string{
		"manifest.webmanifest": "application/manifest+json",
		"service-worker.js":    assetTypes[".js"],
		"icon-192.png":         "image/png",
		"icon-512.png":         "image/png",
	} {
		mux.HandleFunc("GET /"+name, func(w http.ResponseWriter, _ *http.Request) {
			content, _ := installFiles.ReadFile("install/" + name) // It is embedded.
			w.Header().Set("Content-Type", contentType)
			w.Header().Set("Content-Security-Policy", contentPolicy)
			w.Header().Set("Cache-Control", "public, max-age=86400")
			_, _ = w.Write(content)
		})
	}
}
