package egress

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"testing"
	"time"

	"github.com/satchel-mcp/satchel/internal/platform/memory"
)

// sizedServer answers ?n= bytes, and then breaks off or stalls if ?then= says so.
func sizedServer(t *testing.T) (*Guard, func(ctx context.Context, n int, then string) *http.Request) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.URL.Query().Get("n"))
		_, _ = w.Write(bytes.Repeat([]byte("x"), n))
		_ = http.NewResponseController(w).Flush()
		switch r.URL.Query().Get("then") {
		case "break":
			panic(http.ErrAbortHandler)
		case "stall":
			<-r.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	guard, err := New([]string{server.Listener.Addr().String()})
	if err != nil {
		t.Fatal(err)
	}
	return guard, func(ctx context.Context, n int, then string) *http.Request {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL+"?then="+then+"&n="+strconv.Itoa(n), nil)
		return request
	}
}

func TestAFetchKeepsTheStartOfWhatItCannotHaveWhole(t *testing.T) {
	t.Parallel()
	guard, get := sizedServer(t)
	for _, c := range []struct {
		limits       Limits
		sent, kept   int
		then         string
		cut, tooLong bool
	}{
		{Limits{Bytes: LargestBody}, LargestBody, LargestBody, "", false, false},
		{Limits{Bytes: 2 * LargestBody}, LargestBody + 1, LargestBody, "", true, true},
		{Limits{Bytes: 100}, 101, 100, "", true, true},
		{Limits{}, 70_000, 70_000, "break", true, false},
		{Limits{Time: 2 * time.Second}, 10, 10, "stall", true, false},
	} {
		if _, err := guard.FetchWithin(get(t.Context(), c.sent, c.then), c.limits); (err != nil) != c.cut {
			t.Errorf("%+v: %v", c, err)
		}
		c.limits.KeepStart = true
		got, err := guard.FetchWithin(get(t.Context(), c.sent, c.then), c.limits)
		if err != nil {
			t.Fatalf("%+v: %v", c, err)
		}
		if len(got.Body) != c.kept || (got.Cut != nil) != c.cut || errors.Is(got.Cut, ErrTooLong) != c.tooLong {
			t.Errorf("%+v: kept %d bytes, cut: %v", c, len(got.Body), got.Cut)
		}
	}
}

func TestReservedRoomServesWhenAnAccountHasNoMore(t *testing.T) {
	t.Parallel()
	guard, get := sizedServer(t)
	flooder, work := memory.Begin(t.Context(), memory.Account("flooder"))
	impatient, cancel := context.WithCancel(flooder)
	cancel()
	var rooms []*Room
	for len(rooms) < 10 {
		room, err := guard.Reserve(impatient, Limits{Bytes: LargestBody})
		if errors.Is(err, memory.ErrBusy) {
			break
		}
		rooms = append(rooms, room)
	}
	if len(rooms) != 3 {
		t.Fatalf("one account reserved %d of the largest answers", len(rooms))
	}

	// The last MiB of the share stays taken by an answer until its work ends.
	if _, err := guard.Fetch(get(flooder, MaxBodyBytes, "")); err != nil {
		t.Fatal(err)
	}
	second, _ := memory.Begin(impatient, memory.Account("flooder"))
	if _, err := guard.Reserve(second, Limits{}); !errors.Is(err, memory.ErrBusy) {
		t.Errorf("past the share: %v", err)
	}
	if got, err := rooms[0].Fetch(get(flooder, LargestBody, "")); err != nil || len(got.Body) != LargestBody {
		t.Errorf("in reserved room: %v", err)
	}
	other, _ := memory.Begin(impatient, memory.Account("other"))
	if _, err := guard.Reserve(other, Limits{Bytes: LargestBody}); err != nil {
		t.Errorf("another account: %v", err)
	}
	work.End()
	rooms[0].Release()
	for _, limits := range []Limits{{Bytes: LargestBody}, {}} {
		if _, err := guard.Reserve(second, limits); err != nil {
			t.Errorf("once room is free: %v", err)
		}
	}
}
