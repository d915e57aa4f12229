package server

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/satchel-mcp/satchel/local/backup"
)

// The embedded store admits one process. So that commands can read it while it
// is served, the server runs their reads for them, on a loopback port of its
// own. The password is in a private file beside the store, which gives no one
// more than reading the store itself would.

// control is the content of that file.
type control struct {
	Addr     string `json:"addr"`
	Password string `json:"password"`
}

func (s Storage) controlFile() string { return s.path("running.json") }

// offerReads serves reads of data until the server closes.
func (s *Server) offerReads(ctx context.Context, storage Storage, data backup.Store) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	offer := control{Addr: listener.Addr().String(), Password: rand.Text()}
	s.serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		read, known := reads[r.URL.Path]
		if _, password, _ := r.BasicAuth(); !known || subtle.ConstantTimeCompare([]byte(password), []byte(offer.Password)) != 1 {
			http.NotFound(w, r)
			return
		}
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // A large store takes its time.
		if err := spool(w, storage.path(""), func(file io.Writer) error { return read(r.Context(), file, data) }); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}))
	s.onClose(func() error {
		_ = os.Remove(storage.controlFile()) // One that is left over is never read.
		return nil
	})
	text, _ := json.Marshal(offer) //nolint:gosec // Storing the password is the file's job.
	return os.WriteFile(storage.controlFile(), text, 0o600)
}

// spool goes through a file, so that a slow reader never holds up payments by
// keeping a transaction open.
func spool(w io.Writer, dir string, write func(io.Writer) error) (err error) {
	file, err := os.CreateTemp(dir, ".spool-*")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	if err := write(file); err != nil {
		return err
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	_, err = io.Copy(w, file)
	return err
}

// askServer has the process that holds the store run a read.
func (s Storage) askServer(ctx context.Context, name string, w io.Writer) error {
	var offer control
	text, err := os.ReadFile(s.controlFile())
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &offer); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+offer.Addr+name, nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth("satchel", offer.Password)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		cause, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
		return fmt.Errorf("%s: %s", response.Status, cause)
	}
	_, err = io.Copy(w, response.Body)
	return err
}
