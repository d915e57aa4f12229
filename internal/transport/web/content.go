package web

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/purchase"
)

// extensions leaves out whatever a browser or a system would run.
var extensions = map[string]string{
	"application/json": "json", "application/pdf": "pdf", "application/zip": "zip", "application/x-gzip": "gz", "application/gzip": "gz",
	"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp", "video/mp4": "mp4", "video/webm": "webm",
	"audio/mpeg": "mp3", "audio/wav": "wav", "audio/wave": "wav", "audio/x-wav": "wav", "audio/ogg": "ogg", "audio/mp4": "m4a", "audio/flac": "flac",
}

// fileView is something that a payment bought.
type fileView struct {
	purchase.File
	Name, Size string
}

func newFileView(f purchase.File) fileView {
	extension := "bin"
	if f.IsText {
		extension = "txt"
	}
	name := "purchase-" + f.ID[strings.LastIndex(f.ID, "_")+1:] + "." + cmp.Or(extensions[f.MediaType], extension)
	if f.Bytes < 1<<20 {
		return fileView{f, name, fmt.Sprintf("%d KiB", (f.Bytes+1023)>>10)}
	}
	return fileView{f, name, fmt.Sprintf("%.1f MiB", float64(f.Bytes)/(1<<20))}
}

// downloadContent sends a seller's bytes as a file, and never as a page. It takes
// ranges, since a Lambda cannot send the largest in one response.
func (s *Site) downloadContent(ctx context.Context, req *request) error {
	file, body, err := s.Purchases.Download(ctx, req.caller, req.id())
	if err != nil {
		return err
	}
	header := req.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", `attachment; filename="`+newFileView(file).Name+`"`)
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	if strings.Contains(req.r.Header.Get("Range"), ",") {
		req.r.Header.Del("Range") // Many ranges would each read a stored part.
	}
	http.ServeContent(req.w, req.r, "", time.Time{}, body)
	return nil
}
