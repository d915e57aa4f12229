package connection

import (
	"fmt"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// eventData is a webhook's account of a connection.
type eventData struct {
	ConnectionID   string    `json:"connectionId"`
	App            string    `json:"app"`
	Host           string    `json:"host,omitempty"`
	Scopes         []Scope   `json:"scopes"`
	DailyLimitSats int64     `json:"dailyLimitSats"`
	Reason         EndReason `json:"reason,omitempty"`
}

// event returns what tells the owner that c was made or, if it has ended, of that.
func (s *Service) event(owner *account.Account, c *Connection) []store.Change {
	e := notify.Event{
		Type: notify.ConnectionCreated, Title: "A new app is connected", Path: "/wallet/apps/" + c.ID,
		Text: fmt.Sprintf("%s cannot pay. If you did not connect it, revoke it.", notify.Quote(c.Name())),
		Data: eventData{c.ID, c.Name(), c.Destination.Host, c.Scopes, c.DailyLimitSats, c.EndReason},
	}
	if !c.EndedAt.IsZero() {
		e.Type, e.Title = notify.ConnectionEnded, "An app's connection has ended"
		e.Text = fmt.Sprintf("The connection of %s %s.", notify.Quote(c.Name()), c.EndReason.Phrase())
	} else if c.Has(Spend) {
		e.Text = fmt.Sprintf("%s can spend %s a day. If you did not connect it, revoke it.", notify.Quote(c.Name()), notify.Sats(c.DailyLimitSats))
	}
	return notify.Record(owner, s.Now(), e)
}
