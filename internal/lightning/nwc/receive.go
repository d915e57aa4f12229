package nwc

import (
	"errors"
	"io"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/memory"
	"github.com/satchel-mcp/satchel/internal/platform/untrusted"
)

const (
	maxMessageBytes = 1 << 20
	// smallMessageBytes hold any reply to a payment, which so never waits for room.
	smallMessageBytes = 16 << 10
	// largeMessageTimeout keeps a relay from holding room with a message that never ends.
	largeMessageTimeout = 10 * time.Second
)

// messageCeiling counts the large messages that are being read, by relay.
func (p *Pool) messageCeiling() *memory.Ceiling {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.messages == nil {
		p.messages = memory.NewCeiling(memory.Limits{Total: 4, Share: 1, Wait: largeMessageTimeout})
	}
	return p.messages
}

// receive handles the next message. It passes over one that finds no room or
// has too many values, as if the relay had lost it.
func (s *socket) receive() error {
	_, reader, err := s.conn.Reader(s.ctx)
	if err != nil {
		return err
	}
	release := func() {}
	defer func() { release() }()
	data, err := memory.ReadAll(reader, smallMessageBytes, maxMessageBytes, func() error {
		free, err := s.link.pool.messageCeiling().Reserve(s.ctx, memory.Holder{Name: s.host()}, 1)
		if err == nil {
			slow := time.AfterFunc(largeMessageTimeout, func() { s.close(s.failure("was too slow to send a message")) })
			release = func() {
				slow.Stop()
				free()
			}
		}
		return err
	})
	if errors.Is(err, memory.ErrBusy) {
		_, err = io.Copy(io.Discard, reader)
		return err
	}
	if err != nil {
		return err
	}
	if untrusted.Check(data) == nil {
		if m, ok := parseMessage(data); ok {
			s.handle(m)
		}
	}
	return nil
}
