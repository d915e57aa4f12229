package connection_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/client"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/store"
	"github.com/satchel-mcp/satchel/local/test/identitytest"
	"github.com/satchel-mcp/satchel/local/test/storetest"
)

const day = 24 * time.Hour

func newWorld(t *testing.T) (*identitytest.World, identitytest.Person) {
	w := identitytest.NewParallel(t)
	return w, w.NewPerson(account.User)
}

func wantBadGrant(t identitytest.T, err error, words string) {
	t.Helper()
	if !errors.Is(err, connection.ErrBadGrant) || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want a bad grant saying %q", err, words)
	}
}

func TestConcurrentRefreshesGetTheSameNewToken(t *testing.T) {
	storetest.Each(t, func(t *testing.T, s store.Store) {
		w := identitytest.New(t, s)
		app := w.Connect(w.NewPerson(account.User), w.NewRequest(), identitytest.FullConsent())
		successors := make([]string, 8)
		succeeded := identitytest.Concurrently(len(successors), func(i int) error {
			tokens, err := w.Refresh(app.Refresh)
			successors[i] = tokens.Refresh
			return errors.Join(err, w.Call(tokens.Access))
		})
		if distinct := slices.Compact(successors); succeeded != 8 || len(distinct) != 1 || distinct[0] == app.Refresh {
			t.Fatalf("%d refreshes worked, and gave %d successors", succeeded, len(distinct))
		}
	})
}

// issued is a token as the model knows it.
type issued struct {
	text       string
	generation int
	at         time.Time
}

// rotationModel is a plain model of the refresh rules, beside the real thing.
type rotationModel struct {
	w                   *identitytest.World
	refresh             []string // By generation, from zero.
	access              []issued
	rotatedAt, activeAt time.Time
	newestUsed, ended   bool
}

func (m *rotationModel) hasEnded() bool {
	m.ended = m.ended || m.w.Now().Sub(m.activeAt) >= 30*day
	return m.ended
}

func (m *rotationModel) presentRefresh(t *rapid.T, generation int, storeFault storetest.Fault) {
	newest, now := len(m.refresh)-1, m.w.Now()
	rotates := !m.hasEnded() && generation == newest
	replays := !m.hasEnded() && generation == newest-1 && (now.Sub(m.rotatedAt) <= 15*time.Minute || !m.newestUsed)
	if rotates && storeFault != storetest.NoFault {
		m.w.Store.Inject(storeFault)
	}
	if rotates && (storeFault == storetest.FailBefore || storeFault == storetest.LoseAnswer) {
		_, err := m.w.Refresh(m.refresh[generation])
		m.w.Refused(err, fault.Internal, "") // So the client keeps its token, and tries again.
	}
	tokens, err := m.w.Refresh(m.refresh[generation])
	switch {
	case rotates:
		m.w.Must(err)
		if slices.Contains(m.refresh, tokens.Refresh) {
			t.Fatalf("rotation gave an old token")
		}
		m.refresh, m.rotatedAt, m.activeAt, m.newestUsed = append(m.refresh, tokens.Refresh), now, now, false
	case replays:
		m.w.Must(err)
		if tokens.Refresh != m.refresh[newest] {
			t.Fatalf("a replay gave another successor")
		}
	default:
		wantBadGrant(t, err, "Connect the app again")
		m.ended = true
		return
	}
	m.access = append(m.access, issued{tokens.Access, len(m.refresh) - 1, now})
}

func (m *rotationModel) call(access issued) {
	err := m.w.Call(access.text)
	if m.hasEnded() || m.w.Now().Sub(access.at) >= time.Hour {
		m.w.Refused(err, fault.Unauthenticated, "")
		return
	}
	m.w.Must(err)
	m.activeAt, m.newestUsed = m.w.Now(), m.newestUsed || access.generation == len(m.refresh)-1
}

func TestRefreshTokenRotationMatchesAModel(t *testing.T) {
	t.Parallel()
	// Whole minutes, as last use is recorded no finer.
	waits := []time.Duration{time.Minute, 8 * time.Minute, 15 * time.Minute, 16 * time.Minute, time.Hour, 16 * day}
	storeFaults := []storetest.Fault{storetest.NoFault, storetest.Conflict, storetest.FailBefore, storetest.LoseAnswer}
	rapid.Check(t, func(t *rapid.T) {
		w := identitytest.New(t, storetest.NewMemory())
		app := w.Connect(w.NewPerson(account.User), w.NewRequest(), identitytest.FullConsent())
		m := &rotationModel{w: w, refresh: []string{app.Refresh}, access: []issued{{app.Access, 0, w.Now()}}, rotatedAt: w.Now(), activeAt: w.Now()}
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) { w.Advance(rapid.SampledFrom(waits).Draw(t, "wait")) },
			"refresh": func(t *rapid.T) {
				age := rapid.SampledFrom([]int{0, 0, 0, 1, 1, 1, 1, 2}).Draw(t, "age")
				m.presentRefresh(t, max(0, len(m.refresh)-1-age), rapid.SampledFrom(storeFaults).Draw(t, "storeFault"))
			},
			"call": func(t *rapid.T) { m.call(m.access[max(0, len(m.access)-1-rapid.IntRange(0, 2).Draw(t, "age"))]) },
			"forge": func(t *rapid.T) {
				forged := []byte(rapid.SampledFrom(m.refresh).Draw(t, "token"))
				forged[rapid.IntRange(0, len(forged)-1).Draw(t, "at")] ^= 1
				_, err := w.Refresh(string(forged))
				wantBadGrant(t, err, "instance")
			},
			"sweep": func(t *rapid.T) { w.Must(w.Connections.Sweep(t.Context())) },
		})
	})
}

func TestLateRefreshReplayRevokesOnlyIfTheNewTokenWasUsed(t *testing.T) {
	w, owner := newWorld(t)
	app := w.Connect(owner, w.NewRequest(), identitytest.FullConsent())
	next, err := w.Refresh(app.Refresh)
	w.Must(err)
	w.Advance(connection.ReplayGrace + time.Second)
	w.Must(w.Call(app.Access)) // An earlier access token says nothing of the successor.
	_, err = w.Refresh(app.Refresh)
	w.Must(err)

	w.Must(w.Call(next.Access)) // Within a minute of the last use.
	_, err = w.Refresh(app.Refresh)
	wantBadGrant(t, err, "used again")
	w.Refused(w.Call(next.Access), fault.Unauthenticated, "used again")
	if kinds := w.ActivityKinds(owner.Actor.AccountID, "connection"); !slices.Equal(kinds, []string{"connection.created", "connection.revoked"}) {
		t.Errorf("the activity is %q", kinds)
	}
}

func TestPreviousRefreshTokenWorksForFifteenMinutes(t *testing.T) {
	w, owner := newWorld(t)
	app := w.Connect(owner, w.NewRequest(), identitytest.FullConsent())
	next, err := w.Refresh(app.Refresh)
	w.Must(errors.Join(err, w.Call(next.Access)))
	w.Advance(15 * time.Minute)
	_, err = w.Refresh(app.Refresh)
	w.Must(err)
	w.Advance(time.Second)
	_, err = w.Refresh(app.Refresh)
	wantBadGrant(t, err, "used again")
}

func TestOnlyItsOwnClientCanUseOrEndAConnection(t *testing.T) {
	w, owner := newWorld(t)
	registered, err := w.Clients.Register(client.Metadata{RedirectURIs: []string{identitytest.RedirectURI}, Method: client.MethodPost})
	w.Must(err)
	right := client.Credentials{ID: registered.ID, Secret: registered.Secret}
	code := w.Approve(owner, connection.Request{Client: registered.Client, RedirectURI: identitytest.RedirectURI, CodeChallenge: identitytest.Challenge}, identitytest.FullConsent())
	tokens, err := w.Connections.Redeem(t.Context(), connection.Redemption{Client: right, Code: code, Verifier: identitytest.Verifier})
	w.Must(err)

	for wrong, want := range map[client.Credentials]error{
		{}:                                   client.ErrWrongSecret,
		{ID: registered.ID, Secret: "guess"}: client.ErrWrongSecret,
		{ID: "unknown"}:                      client.ErrUnknown,
		{ID: w.NewRequest().Client.ID}:       connection.ErrBadGrant,
	} {
		_, redeemErr := w.Connections.Redeem(t.Context(), connection.Redemption{Client: wrong, Code: code, Verifier: identitytest.Verifier})
		_, refreshErr := w.Connections.Refresh(t.Context(), wrong, tokens.Refresh)
		for _, err := range []error{redeemErr, refreshErr, w.Connections.RevokeToken(t.Context(), wrong, tokens.Refresh)} {
			if !errors.Is(err, want) {
				t.Errorf("%+v: got %v, want %v", wrong, err, want)
			}
		}
	}
	w.Must(w.Connections.RevokeToken(t.Context(), right, "not a token"))
	w.Must(w.Call(tokens.Access))
	w.Must(w.Connections.RevokeToken(t.Context(), right, tokens.Access))
	_, err = w.Connections.Refresh(t.Context(), right, tokens.Refresh)
	wantBadGrant(t, err, "by the app itself")
}

func TestTheStoreHoldsNoCredential(t *testing.T) {
	w, owner := newWorld(t)
	var written bytes.Buffer
	w.Store.Decide = func(writes []store.Write) storetest.Fault {
		for _, write := range writes {
			fmt.Fprint(&written, write.Item.Key, string(write.Item.Data))
		}
		return storetest.NoFault
	}
	registered, err := w.Clients.Register(client.Metadata{RedirectURIs: []string{identitytest.RedirectURI}})
	w.Must(err)
	code := w.Approve(owner, w.NewRequest(), identitytest.FullConsent())
	first, err := w.Redeem(code)
	w.Must(err)
	second, err := w.Refresh(first.Refresh)
	w.Must(err)
	for _, secret := range []string{registered.Secret, code, first.Access, first.Refresh, second.Access, second.Refresh} {
		if !strings.HasPrefix(secret, "satchel_") || strings.Contains(written.String(), secret[len("satchel_xx_"):][:40]) {
			t.Errorf("%s has no prefix, or was stored", secret)
		}
	}
}
