package signin

import (
	"bytes"
	"html/template"
	"net/http"
	"strconv"
)

// page is what the owner sees when the browser returns from the consent page.
const page = `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{{.Title}}</title>
<style>
  :root { color-scheme: light dark; font: 1rem/1.5 system-ui, sans-serif }
  main { max-width: 30rem; margin: 20vh auto 0; padding: 0 1.5rem; text-align: center; overflow-wrap: anywhere }
  h1 { font-size: 1.5rem; line-height: 1.25 }
</style>
<main><h1>{{.Title}}</h1><p>{{.Text}}</p></main>
</html>
`

// showPage has sent the whole answer by the time it returns.
func showPage(w http.ResponseWriter, status int, title, text string) {
	var body bytes.Buffer
	_ = template.Must(template.New("").Parse(page)).Execute(&body, map[string]string{"Title": title, "Text": text})
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // The tab may have been closed.
	_ = http.NewResponseController(w).Flush()
}
