package account

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Activity lists the actor's own entries or, for a viewer, anyone's.
func (s *Service) Activity(ctx context.Context, actor Actor, filter activity.Filter) (store.Page[activity.Entry], error) {
	if filter.AccountID == "" || filter.AccountID != actor.AccountID {
		if err := actor.RequireRole(Viewer); err != nil {
			return store.Page[activity.Entry]{}, err
		}
		if filter.AccountID != "" && !ids.Valid(idKind, filter.AccountID) {
			return store.Page[activity.Entry]{}, errNoAccount
		}
	}
	return activity.List(ctx, s.Store, filter)
}

// audited returns changes together with the activity entry that describes them.
func (s *Service) audited(actor Actor, accountID, kind, summary string, changes ...store.Change) []store.Change {
	entry := activity.Entry{AccountID: accountID, Kind: kind, Summary: summary, ConnectionID: actor.ConnectionID}
	if actor.AccountID != accountID {
		entry.ActorID = actor.AccountID
	}
	return append(changes, activity.Record(s.Now(), entry))
}
