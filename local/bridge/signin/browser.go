package signin

import (
	"os"
	"sync"
	"time"

	"github.com/pkg/browser"
)

// launchWait is how long a launcher has to fail. Some run until the browser closes.
const launchWait = 2 * time.Second

// A launcher's output must not reach standard output, which carries a protocol or a token.
var divertLauncherOutput = sync.OnceFunc(func() { browser.Stdout = os.Stderr })

// OpenBrowser shows a page in the user's browser.
func OpenBrowser(url string) error {
	divertLauncherOutput()
	ended := make(chan error, 1)
	go func() { ended <- browser.OpenURL(url) }()
	select {
	case err := <-ended:
		return err
	case <-time.After(launchWait):
		return nil
	}
}
