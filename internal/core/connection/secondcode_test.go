package connection_test

import (
	"testing"

	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

func TestASecondCodeDoesNotUndoWhatTheOwnerDidToTheReplacement(t *testing.T) {
	for _, action := range []string{"revoke", "tighten"} {
		t.Run(action, func(t *testing.T) {
			w, owner := newWorld(t)
			request, again := w.NewRequest(), identitytest.FullConsent()
			again.Replace = []string{w.Connect(owner, request, again).ID}
			first, second := w.Approve(owner, request, again), w.Approve(owner, request, again)
			tokens, err := w.Redeem(first)
			w.Must(err)
			caller, err := w.Auth.Bearer(t.Context(), tokens.Access)
			w.Must(err)
			if action == "revoke" {
				w.Must(w.Connections.Revoke(t.Context(), owner.Actor, caller.ConnectionID))
			} else {
				_, err = w.Connections.Manage(t.Context(), owner.Actor, caller.ConnectionID, connection.Edit{Terms: func(c *connection.Terms) { c.Rules.MaxPaymentSats = 1 }})
				w.Must(err)
			}
			if tokens, err = w.Redeem(second); err != nil {
				return
			}
			caller, err = w.Auth.Bearer(t.Context(), tokens.Access)
			w.Must(err)
			if c := caller.Connection.Value; c.Has(connection.Spend) && c.Rules.MaxPaymentSats != 1 {
				t.Errorf("the app is live again with spend, a limit of %d and rules %+v", c.DailyLimitSats, c.Rules)
			}
		})
	}
}
