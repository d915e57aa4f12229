package contract_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/satchel-mcp/satchel/local/test/e2e"
)

var cellCodes = map[byte]string{'U': "UNAUTHENTICATED", 'S': "SCOPE_REQUIRED", 'F': "FORBIDDEN", 'N': "NOT_FOUND", 'W': "WALLET_NOT_FOUND"}

type row struct{ operationID, faces, cells string }

func accessRows() []row {
	var rows []row
	for line := range strings.Lines(accessTable) {
		if fields := strings.Fields(line); len(fields) > 0 {
			rows = append(rows, row{fields[0], fields[1], strings.Join(fields[2:], "")})
		}
	}
	return rows
}

// column is a caller, and the estate whose things it names.
type column struct {
	name   string
	client *client
	on     *accessFixtures
}

func accessColumns(t *testing.T) []column {
	t.Helper()
	root := start(t, memory)
	withRole := func(role string) *accessFixtures {
		h := root.neighbour()
		root.must("set_user_role", e2e.Args{"accountId": h.accountID(), "role": role})
		return furnish(h, e2e.Consent{UseRole: true})
	}
	user, stranger := furnish(root.neighbour(), e2e.Consent{Scopes: []string{"read", "spend"}}), furnish(root.neighbour(), e2e.Consent{})
	viewer, operator, admin := withRole("VIEWER"), withRole("OPERATOR"), furnish(root, e2e.Consent{UseRole: true})
	for _, e := range []*accessFixtures{user, viewer, operator, admin} {
		e.other = stranger
	}
	elsewhere, _ := user.connect(e2e.Consent{Wallets: []string{user.owner.AddWallet("Third", user.argumentsFor("add_wallet")["connectionString"].(string))}})
	return []column{
		{"anonymous", new(user.nobody()), user},
		{"read scope", new(user.agent("read")), user},
		{"write scope", new(user.agent("read", "write")), user},
		{"spend scope", &user.payer, user},
		{"API token", &user.script, user},
		{"cookie", &user.cookie, user},
		{"VIEWER's connection", &viewer.payer, viewer},
		{"VIEWER's cookie", &viewer.cookie, viewer},
		{"OPERATOR's connection", &operator.payer, operator},
		{"OPERATOR's cookie", &operator.cookie, operator},
		{"ADMIN's connection", &admin.payer, admin},
		{"ADMIN's cookie", &admin.cookie, admin},
		{"ADMIN's connection without the role", new(admin.agent()), admin},
		{"ADMIN's API token", &admin.script, admin},
		{"connection to another wallet", &elsewhere, user},
		{"another account's connection", &stranger.payer, user},
		{"another account's cookie", &stranger.cookie, user},
	}
}

func TestTheAccessTableNamesEveryOperation(t *testing.T) {
	want := []string{"api_list_operations", "api_read", "api_write"} // They are its faces.
	for _, r := range accessRows() {
		want = append(want, r.operationID)
	}
	var got []string
	for _, op := range registry.Operations() {
		got = append(got, op.ID)
	}
	sameNames(t, "operations", want, got)
}

func sameNames(t *testing.T, what string, want, got []string) {
	t.Helper()
	if want, got := slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(got)); !slices.Equal(want, got) {
		t.Errorf("%s:\nwant %v\ngot  %v", what, want, got)
	}
}

func TestEveryCallerGetsWhatTheAccessTableSays(t *testing.T) {
	t.Parallel()
	columns := accessColumns(t)
	documented := readOpenAPI(t, columns[0].on.in)
	for i, c := range columns {
		if c.client.owner == nil {
			checkListings(t, c, i)
		}
	}
	for _, r := range accessRows() {
		// Arguments serve until a call has used them up.
		ready := map[*accessFixtures]e2e.Args{}
		for i, c := range columns {
			try := func(face, want string, call func(e2e.Args) reply) {
				if ready[c.on] == nil {
					ready[c.on] = c.on.argumentsFor(r.operationID)
				}
				got := call(ready[c.on])
				if got.code != want && (want != "" || got.code == succeeded) {
					t.Errorf("%s by %s through %s: want %s, got %s %.300s", r.operationID, c.name, face, cmp.Or(want, "a refusal"), got.code, got.body)
				}
				if got.code == succeeded {
					documented.check(t, r.operationID, got)
					delete(ready, c.on)
				}
			}
			r.walk(*c.client, cmp.Or(cellCodes[r.cells[i]], codeAfterAccessCheck[r.operationID], succeeded), try)
			if r.operationID == "sign_out_everywhere" && c.client == &c.on.cookie {
				c.on.owner.SignIn()
				c.on.script = c.on.apiToken()
			}
		}
	}
}

// walk tries a row's operation on every face. An empty want is any refusal.
func (r row) walk(c client, want string, try func(face, want string, call func(e2e.Args) reply)) {
	onMCP := func(face, otherwise string) string {
		switch {
		case c.owner != nil:
			return "UNAUTHENTICATED" // A cookie never counts there.
		case strings.ContainsAny(r.faces, face):
			return want
		default:
			return otherwise
		}
	}
	try("its name", onMCP("trw", unknownTool), func(args e2e.Args) reply { return c.tool(r.operationID, args) })
	for face, gateway := range map[string]string{"r": "api_read", "w": "api_write"} {
		try(gateway, onMCP(face, ""), func(args e2e.Args) reply {
			return c.tool(gateway, e2e.Args{"operationId": r.operationID, "params": args})
		})
	}
	try("REST", want, func(args e2e.Args) reply { return c.rest(r.operationID, args) })
}

// checkListings wants a caller to be shown what it may use, and no more.
func checkListings(t *testing.T, c column, index int) {
	t.Helper()
	wantTools, wantOperations := []string{"api_list_operations", "api_read"}, []string{}
	listedFaces := "t"
	if c.client.token == "" {
		listedFaces += "p"
	}
	if slices.ContainsFunc(accessRows(), func(r row) bool {
		return r.operationID == "rename_wallet" && r.cells[index] != 'U' && r.cells[index] != 'S'
	}) {
		wantTools, listedFaces = append(wantTools, "api_write"), listedFaces+"x"
	}
	for _, r := range accessRows() {
		if strings.ContainsAny(r.cells[index:index+1], "USF") {
			continue
		}
		if strings.ContainsAny(r.faces, listedFaces) {
			wantTools = append(wantTools, r.operationID)
		}
		if strings.ContainsAny(r.faces, "rw") {
			wantOperations = append(wantOperations, r.operationID)
		}
	}
	var tools, operations []string
	for _, tool := range c.client.listTools() {
		tools = append(tools, tool.Name)
	}
	var listed struct {
		Operations []struct{ OperationID string }
	}
	c.client.tool("api_list_operations", nil).decode(t, &listed)
	for _, op := range listed.Operations {
		operations = append(operations, op.OperationID)
	}
	sameNames(t, "tools of "+c.name, wantTools, tools)
	sameNames(t, "gateway operations of "+c.name, wantOperations, operations)
}
