package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// From this revision on, a server asks by answering, and the host calls again.
	firstRevisionThatResumes = "2026-07-28"
	elicitationKey           = "link"
	progressEvery            = 5 * time.Second
)

// Why a wait for the owner ended without them.
var (
	errNotShown   = errors.New("there is no way to show the link")
	errLinkUnused = errors.New("the user chose not to open the link")
	errOutOfTime  = errors.New("the owner has not answered yet")
)

// errand is a page that the owner must visit before a call can be answered.
type errand struct {
	url, message string
	// state tells the errand apart when the host resumes the call.
	state    string
	patience time.Duration
	// finished returns once the owner has dealt with the page.
	finished func(context.Context) error
}

func elicitsURLs(r *mcp.CallToolRequest) bool {
	host := r.ClientCapabilities()
	return host != nil && host.Elicitation != nil && host.Elicitation.URL != nil
}

// send shows the errand's page by elicitation, or else in the browser, and waits.
// If it returns a result, that asks the host to show the page and call again.
func (b *bridge) send(ctx context.Context, r *mcp.CallToolRequest, e errand) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, e.patience, errOutOfTime)
	defer cancel()
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	alreadyOpen := b.countOpen(e.state, +1) > 1
	defer b.countOpen(e.state, -1)

	ask := &mcp.ElicitParams{Mode: "url", URL: e.url, Message: e.message}
	switch {
	case r.Params.RequestState == e.state:
		if answer, _ := r.Params.InputResponses[elicitationKey].(*mcp.ElicitResult); answer != nil && answer.Action != "accept" {
			return nil, errLinkUnused
		}
	case !elicitsURLs(r) && b.OpenBrowser == nil:
		return nil, errNotShown
	case alreadyOpen:
	case !elicitsURLs(r):
		if b.OpenBrowser(e.url) != nil {
			return nil, errNotShown
		}
	case r.ProtocolVersion() >= firstRevisionThatResumes:
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{elicitationKey: ask}, RequestState: e.state}, nil
	default:
		ask.ElicitationID = rand.Text()
		// The owner may finish before the host reports that the link was opened.
		go b.elicit(ctx, r.Session, ask, giveUp)
		defer func() {
			if ctx.Err() == nil {
				_ = r.Session.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{ElicitationID: ask.ElicitationID}) // Only a courtesy.
			}
		}()
	}

	go reportProgress(ctx, r, e.message)
	err := e.finished(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return nil, err
}

func (b *bridge) elicit(ctx context.Context, host *mcp.ServerSession, ask *mcp.ElicitParams, giveUp func(error)) {
	answer, err := host.Elicit(ctx, ask)
	switch {
	case ctx.Err() != nil:
	case err == nil && answer.Action != "accept":
		giveUp(errLinkUnused)
	case err != nil && (b.OpenBrowser == nil || b.OpenBrowser(ask.URL) != nil):
		giveUp(errNotShown)
	}
}

func (b *bridge) countOpen(state string, change int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := b.open[state] + change
	if b.open[state] = count; count == 0 {
		delete(b.open, state)
	}
	return count
}

// reportProgress keeps hosts that ask for progress from timing the call out.
func reportProgress(ctx context.Context, r *mcp.CallToolRequest, message string) {
	token := r.Params.GetProgressToken()
	for tick := 1.0; token != nil && pause(ctx, progressEvery) == nil; tick++ {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: tick, Message: message}) // Only a courtesy.
	}
}

func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
