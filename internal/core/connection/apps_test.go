package connection_test

import (
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/local/test/identitytest"
)

func TestAnAppIsOfferedItsLastConnectionThoughAnEarlierOneIsDatedLater(t *testing.T) {
	w, owner := newWorld(t)
	request, consent := w.NewRequest(), identitytest.FullConsent()
	w.Advance(time.Second)
	consent.Replace = []string{w.Connect(owner, request, consent).ID}
	w.Advance(-time.Second)
	last := w.Connect(owner, request, consent).ID
	w.Must(w.Connections.Revoke(t.Context(), owner.Actor, last))
	if earlier, err := w.Connections.Earlier(t.Context(), owner.Actor.AccountID, request); err != nil || len(earlier) != 1 || earlier[0].ID != last {
		t.Errorf("got %+v (%v), want %s", earlier, err, last)
	}
}
