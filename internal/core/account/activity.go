package account

import (
	"context"

	"github.com/satchel-mcp/satchel/internal/core/activity"
	"github.com/satchel-mcp/satchel/internal/platform/ids"
	"github.com/satchel-mcp/satchel/internal/platform/store"
)

// Activity lists the actor's own entries. Another account's, or the whole instance's, need
// the role VIEWER.
func (s *Service) Activity(ctx context.Context, actor Actor, filter activity.Filter) (store.Page[activity.Entry], error) {
	if filter.AccountID == "" || filter.AccountID != actor.AccountID {
		if err := actor.RequireRole(Viewer); err != nil {
			return store.Page[activity.Entry]{}, err
		}
		if filter.AccountID != "" && !ids.Valid(IDKind, filter.AccountID) {
			return store.Page[activity.Entry]{}, errNoAccount
		}
	}
	return activity.List(ctx, s.Store, filter)
}
