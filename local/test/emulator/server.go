//go:build unix

package emulator

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"sync"
	"time"

	"github.com/satchel-mcp/satchel/local/test/stack"
	"github.com/satchel-mcp/satchel/local/test/testenv"
)

// Server is a gateway and the running functions behind it.
type Server struct {
	*Deployment

	programs, emulator string
	gateway, services  *httptest.Server
	lifetime           context.Context
	end                context.CancelFunc
	background         sync.WaitGroup
	requests           chan struct{}

	mu   sync.Mutex
	all  []*environment
	idle map[string][]*environment
	// running counts the invocations in progress. A concurrency of zero allows any number.
	running, concurrency int
}

var errThrottled = errors.New("the account's concurrency is used up")

// LimitConcurrency sets the account's quota of concurrent invocations. Past it the
// gateway answers 503, and asynchronous invocations are tried again each second.
func (s *Server) LimitConcurrency(limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.concurrency = limit
}

// Running returns the number of invocations in progress.
func (s *Server) Running() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running
}

// Address is the gateway's host and port.
func (s *Server) Address() string { return s.gateway.Listener.Addr().String() }

// Kill ends every function at once, whatever it is doing.
func (s *Server) Kill() {
	s.end()
	s.mu.Lock()
	for _, e := range s.all {
		e.kill()
	}
	s.mu.Unlock()
	s.gateway.Close()
	s.services.Close()
	s.background.Wait()
}

// Invoke runs the named function on an event and returns its answer. A function
// that fails answers with Lambda's description of the error.
func (s *Server) Invoke(name string, event []byte) ([]byte, error) {
	e, err := s.take(s.Stack.Functions[name])
	if err != nil {
		return nil, err
	}
	answer, err := e.invoke(s.lifetime, event)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running--
	if err != nil {
		e.kill()
		return nil, fmt.Errorf("invoke %s: %w", name, err)
	}
	s.idle[name] = append(s.idle[name], e)
	return answer, nil
}

func (s *Server) take(f *stack.Function) (*environment, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.lifetime.Err(); err != nil {
		return nil, err
	}
	if s.concurrency > 0 && s.running >= s.concurrency {
		return nil, errThrottled
	}
	if idle := s.idle[f.Name]; len(idle) > 0 {
		s.running++
		s.idle[f.Name] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	e, err := s.startEnvironment(f)
	if err == nil {
		s.running++
		s.all = append(s.all, e)
	}
	return e, err
}

// PIDsOf returns the processes of the named function.
func (s *Server) PIDsOf(name string) (ids []int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.all {
		if process := e.function(); process != nil && name == e.name {
			ids = append(ids, process.Pid)
		}
	}
	return ids
}

// Schedule invokes the scheduled functions at an interval, in place of the template's.
func (s *Server) Schedule(every time.Duration) {
	s.t.Helper()
	event, err := os.ReadFile(testenv.Project(s.t, "events/reconcile/schedule.json"))
	if err != nil {
		s.t.Fatalf("%v", err)
	}
	s.background.Go(func() {
		for {
			select {
			case <-s.lifetime.Done():
				return
			case <-time.After(every):
			}
			for name, f := range s.Stack.Functions {
				if f.Scheduled {
					s.invokeAsync(name, event)
				}
			}
		}
	})
}

// invokeAsync is an invocation whose answer nobody waits for.
func (s *Server) invokeAsync(name string, event []byte) {
	_, err := s.Invoke(name, event)
	for errors.Is(err, errThrottled) {
		time.Sleep(time.Second)
		_, err = s.Invoke(name, event)
	}
	if err != nil && s.lifetime.Err() == nil {
		s.t.Errorf("%v", err)
	}
}
