package app

import "github.com/satchel-mcp/satchel/internal/core/notify"

// wireNotify leaves HandOff to the surroundings, which know what outlives a request.
func (a *App) wireNotify() *notify.Service {
	return &notify.Service{
		Store: a.Store, Keys: a.Keys, Egress: a.Egress, Mail: a.Mail, Limiter: a.Limiter, Log: a.Log, Now: a.Now, Endpoint: a.Config.Endpoint,
	}
}
