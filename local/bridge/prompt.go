package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// From this revision on, a server asks for input in a result, and the host repeats the call.
	revisionWithInputRequests = "2026-07-28"
	elicitationKey            = "link"
	progressEvery             = 5 * time.Second
)

// The reasons for which promptOwner gives up.
var (
	errNotShown       = errors.New("there is no way to show the link")
	errLinkDeclined   = errors.New("the user chose not to open the link")
	errPromptTimedOut = errors.New("the owner has not answered yet")
)

// browserPrompt is a page that the owner must visit before a call can be answered.
type browserPrompt struct {
	url, message string
	// state is the requestState with which the host resumes the call.
	state   string
	timeout time.Duration
	// waitForOwner returns once the owner has dealt with the page.
	waitForOwner func(context.Context) error
}

func elicitsURLs(r *mcp.CallToolRequest) bool {
	host := r.ClientCapabilities()
	return host != nil && host.Elicitation != nil && host.Elicitation.URL != nil
}

// promptOwner shows the page by elicitation, or else in the browser, and waits.
// If it returns a result, that asks the host to show the page and call again.
func (b *bridge) promptOwner(ctx context.Context, r *mcp.CallToolRequest, prompt browserPrompt) (*mcp.CallToolResult, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, prompt.timeout, errPromptTimedOut)
	defer cancel()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	alreadyOpen := b.countWaiters(prompt.state, +1) > 1
	defer b.countWaiters(prompt.state, -1)

	ask := &mcp.ElicitParams{Mode: "url", URL: prompt.url, Message: prompt.message}
	switch {
	case r.Params.RequestState == prompt.state:
		if answer, _ := r.Params.InputResponses[elicitationKey].(*mcp.ElicitResult); answer != nil && answer.Action != "accept" {
			return nil, errLinkDeclined
		}
	case !elicitsURLs(r) && b.OpenBrowser == nil:
		return nil, errNotShown
	case alreadyOpen:
	case !elicitsURLs(r):
		if b.OpenBrowser(prompt.url) != nil {
			return nil, errNotShown
		}
	case r.ProtocolVersion() >= revisionWithInputRequests:
		return &mcp.CallToolResult{InputRequests: mcp.InputRequestMap{elicitationKey: ask}, RequestState: prompt.state}, nil
	default:
		ask.ElicitationID = rand.Text()
		// The owner may finish before the host reports that the link was opened.
		go b.elicit(ctx, r.Session, ask, abort)
		defer func() {
			if ctx.Err() == nil {
				_ = r.Session.NotifyElicitationComplete(ctx, &mcp.ElicitationCompleteParams{ElicitationID: ask.ElicitationID}) // The call does not depend on it.
			}
		}()
	}

	go reportProgress(ctx, r, prompt.message)
	err := prompt.waitForOwner(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return nil, err
}

func (b *bridge) elicit(ctx context.Context, host *mcp.ServerSession, ask *mcp.ElicitParams, abort func(error)) {
	answer, err := host.Elicit(ctx, ask)
	switch {
	case ctx.Err() != nil:
	case err == nil && answer.Action != "accept":
		abort(errLinkDeclined)
	case err != nil && (b.OpenBrowser == nil || b.OpenBrowser(ask.URL) != nil):
		abort(errNotShown)
	}
}

func (b *bridge) countWaiters(state string, change int) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	count := b.waiters[state] + change
	if b.waiters[state] = count; count == 0 {
		delete(b.waiters, state)
	}
	return count
}

// reportProgress keeps hosts that ask for progress from timing the call out.
func reportProgress(ctx context.Context, r *mcp.CallToolRequest, message string) {
	token := r.Params.GetProgressToken()
	for tick := 1.0; token != nil && sleep(ctx, progressEvery) == nil; tick++ {
		_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: tick, Message: message}) // The call does not depend on it.
	}
}

func sleep(ctx context.Context, length time.Duration) error {
	select {
	case <-time.After(length):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
