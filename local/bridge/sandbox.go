package bridge

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/local/bridge/signin"
	"github.com/satchel-mcp/satchel/local/server"
)

const anyPort = "127.0.0.1:0"

// privateSandbox is an instance inside the bridge. It keeps its folder and, if it
// can, its port from run to run, so the host stays connected.
type privateSandbox struct {
	instance signin.Instance
	dir      string
	lock     *flock.Flock
	server   *server.Server
}

func startSandbox(ctx context.Context, dataDir, profile string) (*privateSandbox, error) {
	p := &privateSandbox{}
	err := p.lockFreeFolder(filepath.Join(dataDir, "private-sandboxes", profile))
	if err == nil {
		if err = p.start(ctx); err != nil {
			err = errors.Join(err, p.close())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("start a private sandbox: %w", err)
	}
	return p, nil
}

// lockFreeFolder takes the first of a host's folders that no other bridge is using.
func (p *privateSandbox) lockFreeFolder(prefix string) error {
	for n := 1; ; n++ {
		p.dir = fmt.Sprintf("%s-%d", prefix, n)
		if err := os.MkdirAll(p.dir, 0o700); err != nil {
			return err
		}
		p.lock = flock.New(filepath.Join(p.dir, "lock"))
		if taken, err := p.lock.TryLock(); taken || err != nil {
			return err
		}
	}
}

func (p *privateSandbox) start(ctx context.Context) error {
	portFile := filepath.Join(p.dir, "port")
	lastPort, _ := os.ReadFile(portFile) //nolint:gosec // The bridge wrote it. If it is missing, any port is used.
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", string(lastPort)))
	if err != nil {
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", anyPort); err != nil {
			return err
		}
	}
	config := app.DefaultConfig()
	config.DataDir, config.LogLevel = p.dir, "warn"
	if p.server, err = server.Start(ctx, server.Options{Config: config, Listener: listener}); err != nil {
		return err
	}
	if p.instance, err = signin.NewInstance(p.server.URL, ""); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(p.server.Addr)
	return os.WriteFile(portFile, []byte(port), 0o600)
}

func (p *privateSandbox) close() (err error) {
	if p.server != nil {
		err = p.server.Close()
	}
	return errors.Join(err, p.lock.Unlock())
}
