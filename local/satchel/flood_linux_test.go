package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sys/unix"

	"github.com/satchel-mcp/satchel/internal/app"
	"github.com/satchel-mcp/satchel/internal/lightning/nostrkey"
	"github.com/satchel-mcp/satchel/local/sandbox/demo/script"
	"github.com/satchel-mcp/satchel/local/sandbox/simnet"
	"github.com/satchel-mcp/satchel/local/test/e2e"
)

const (
	// statedMemoryMiB is the most resident memory that the manual allows.
	statedMemoryMiB = 128
	// floodTimeLimit is loose, for a loaded machine. A flood takes seconds.
	floodTimeLimit = 2 * time.Minute
)

// tinyObjects is JSON of about size bytes that decodes into the most memory.
func tinyObjects(size int) string { return "[" + strings.Repeat(`{"":0},`, size/7) + "0]" }

// flood is a capped `satchel serve`, a hostile server that it may reach, and two accounts.
type flood struct {
	t  *testing.T
	in *e2e.Instance
	// hostile is that server's host.
	hostile         string
	owner           *e2e.Owner
	flooder, honest *e2e.Agent
}

func startFlood(t *testing.T) *flood {
	hostile := httptest.NewServer(http.HandlerFunc(answerHostilely))
	t.Cleanup(hostile.Close)
	f := &flood{t: t, hostile: hostile.Listener.Addr().String()}
	f.in = e2e.Start(t, e2e.Binary, e2e.AllowHost(f.hostile), func(c *app.Config) { c.TrustedProxy = []string{"127.0.0.1"} })
	f.owner = f.in.Owner()
	other := f.in.Owner()
	f.owner.NewWallet(simnet.Standard)
	other.NewWallet(simnet.Standard)
	f.flooder, f.honest = f.owner.Connect(e2e.Consent{}), other.Connect(e2e.Consent{})
	restrict(t, f.in, unix.RLIMIT_DATA, memoryCapBytes)
	return f
}

var objectsAnswer, textAnswer = `{"a":` + tinyObjects(1<<20-100) + `}`, strings.Repeat("text ", 1<<20/5)

func answerHostilely(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/relay":
		conn, err := websocket.Accept(w, r, nil)
		if err != nil {
			return
		}
		defer func() { _ = conn.CloseNow() }()
		for range 3 {
			_ = conn.Write(r.Context(), websocket.MessageText, []byte(`["EVENT","replies",{"tags":[`+strings.Repeat("[],", 340_000)+`[]]}]`))
		}
	case "/text":
		_, _ = io.WriteString(w, textAnswer[1:])
		time.Sleep(100 * time.Millisecond) // Answers overlap, each nearly whole.
		_, _ = io.WriteString(w, ".")
	case "/headers":
		for i := range 3000 {
			w.Header().Set(strconv.FormatInt(int64(i), 36), "")
		}
		w.Header().Set("WWW-Authenticate", strings.Repeat("a ", 4000))
		w.WriteHeader(http.StatusPaymentRequired)
	default:
		_, _ = io.WriteString(w, objectsAnswer)
	}
}

// send goes straight to the server. A stranger's request comes from the nth of many addresses.
func (f *flood) send(n int, method, path string, body any, headers ...string) string {
	headers = append(headers, "X-Forwarded-For", fmt.Sprintf("192.0.2.%d", n%250))
	response, err := script.NewBrowser("http://"+processOf(f.in).Address()).Do(f.t.Context(), method, path, body, headers...)
	if err != nil {
		return err.Error()
	}
	return response.String()
}

func (f *flood) tool(name, arguments string) string {
	call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + name + `","arguments":` + arguments + `}}`
	return f.send(0, http.MethodPost, "/api/mcp", call, "Authorization", "Bearer "+f.flooder.Token, "Content-Type", "application/json")
}

// shape is requests of one hostile kind, all sent at once. Each answer has
// the words in want, or is the refusal for lack of room.
type shape struct {
	name  string
	count int
	want  string
	send  func(n int) string
}

func (f *flood) shapes() []shape {
	objects := `{"a":` + tinyObjects(259_000) + `}`
	atTheLimits := `{"a":` + tinyObjects(6800) + `,"b":"` + strings.Repeat("x", 250_000) + `"}`
	inAString := fmt.Sprintf(`{"operationId":"list_wallets","params":%q}`, `{"a":`+tinyObjects(190_000)+`}`)
	fetch := func(path string) func(int) string {
		return func(int) string { return f.tool("l402_fetch", `{"maxSats":1,"url":"http://`+f.hostile+path+`"}`) }
	}
	return []shape{
		{"tool calls of tiny objects", 60, "2000 values", func(int) string { return f.tool("list_wallets", objects) }},
		{"tool calls just within the limits", 60, "no argument", func(int) string { return f.tool("list_wallets", atTheLimits) }},
		{"tiny objects inside a string", 20, "INVALID_ARGUMENT", func(int) string { return f.tool("api_read", inAString) }},
		{"anonymous tiny objects", 55, "2000 values", func(n int) string { return f.send(n, http.MethodGet, "/api/instance", objects) }},
		{"anonymous bodies just within the limits", 55, "no argument", func(n int) string { return f.send(n, http.MethodGet, "/api/instance", atTheLimits) }},
		{"lookups answered with tiny objects", 50, "LNURL server", func(int) string {
			return f.tool("lightning_address_get_invoice", `{"amountSats":1,"address":"a@`+f.hostile+`"}`)
		}},
		{"fetches of 1 MiB", 200, "text text", fetch("/text")},
		{"fetches answered with many headers", 50, "402", fetch("/headers")},
		{"metadata documents of tiny objects", 30, "64 KiB", func(n int) string {
			return f.send(n, http.MethodGet, fmt.Sprintf("/oauth/authorize?client_id=http://%s/%d", f.hostile, n), nil)
		}},
		{"relays that send tiny arrays", 10, "closed the connection", func(int) string {
			uri := fmt.Sprintf("nostr+walletconnect://%s?relay=ws://%s/relay&secret=%s", nostrkey.Generate().Public(), f.hostile, nostrkey.Generate().Reveal())
			return f.owner.Do(http.MethodPost, "/api/remote-wallets", e2e.Args{"connectionString": uri}).String()
		}},
	}
}

func (f *flood) peakMiB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", processOf(f.in).Process.Pid))
	check(f.t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kib int
	_, err = fmt.Sscan(rest, &kib)
	check(f.t, err)
	return kib >> 10
}

func TestHostileShapesAllAtOnceStayWithinTheStatedMemory(t *testing.T) {
	t.Parallel()
	f, started := startFlood(t), time.Now()
	f.owner.SignIn()

	// These headers never end, and their connections stay open throughout.
	var manyLines strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&manyLines, "%s:\r\n", strconv.FormatInt(int64(i), 36))
	}
	for range 200 {
		rawPost(t, f.in, "/api/mcp", manyLines.String())
	}

	var floods sync.WaitGroup
	for _, s := range f.shapes() {
		floods.Go(func() {
			served := 0
			for _, got := range e2e.Together(s.count, s.send) {
				if strings.Contains(got, s.want) {
					served++
				} else if !strings.Contains(got, "too much work in flight") && !strings.Contains(got, "did not answer in time") {
					t.Errorf("%s: got %.300s, want %s", s.name, got, s.want)
					return
				}
			}
			t.Logf("%s: %d of %d found room", s.name, served, s.count)
		})
	}
	for range 3 {
		f.honest.Want("SUCCEEDED", f.honest.Pay(f.in.World.Invoice(1).Text))
		f.honest.Must("lightning_address_get_invoice", e2e.Args{"address": f.in.Shop.Address(), "amountSats": 1})
	}
	floods.Wait()

	peak, took := f.peakMiB(), time.Since(started)
	t.Logf("%d MiB at the peak, in %s", peak, took)
	if peak >= statedMemoryMiB || took > floodTimeLimit {
		t.Error("that is past the limit")
	}
	f.flooder.Must("l402_fetch", e2e.Args{"url": "http://" + f.hostile + "/text", "maxSats": 1}) // All its room came back.
}

func TestAFloodOfRegistrationsStoresNothingAndEvictsNobody(t *testing.T) {
	t.Parallel()
	in := e2e.Start(t, e2e.Binary)
	owner := in.Owner()
	owner.NewWallet(simnet.Standard)
	register := func(uris ...string) string {
		var registered struct {
			ID string `json:"client_id"`
		}
		response := in.Do(http.MethodPost, "/api/oauth/register", `{"redirect_uris":["`+strings.Join(uris, `","`)+`"]}`)
		if response.Decode(&registered) != nil || registered.ID == "" {
			t.Fatal(response)
		}
		return registered.ID
	}
	honest := register("https://chat.example/callback")
	long := make([]string, 20)
	for i := range long {
		long[i] = fmt.Sprintf("https://flood.example/%d?%s", i, strings.Repeat("&", 1900))
	}
	for range 200 {
		register(long...)
	}

	file, err := os.Stat(filepath.Join(processOf(in).Args[3], "live", "satchel.db"))
	check(t, err)
	if file.Size() > 1<<20 {
		t.Errorf("the store has %d bytes", file.Size())
	}
	consentPage := in.URL + "/oauth/authorize?response_type=code&code_challenge_method=S256&code_challenge=" + strings.Repeat("A", 43) + "&client_id=" + honest
	if callback := owner.Answer(consentPage, e2e.Consent{}); callback.Host != "chat.example" || !callback.Query().Has("code") {
		t.Errorf("the host that registered first is sent to %s", callback)
	}
}
