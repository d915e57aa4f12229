package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/admin"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
)

// The paths of the two MCP URLs.
const (
	MCPPath       = oauth.ResourcePath
	PublicMCPPath = MCPPath + "/public"
)

// Services are what operations run on. Listing operations needs none of them.
type Services struct {
	Endpoint, Version string
	Sandbox           bool
	// Requests a minute: for an account's tokens, and for an anonymous address.
	RateLimit, RateLimitAnonymous int

	Auth        *access.Authenticator
	Accounts    *account.Service
	SignIns     *signin.Service
	Admin       *admin.Service
	Settings    *settings.Service
	Connections *connection.Service
	Wallets     *wallet.Service
	Invoices    *invoice.Service
	Addresses   *address.Service
	Payments    *payment.Engine
	Purchases   *purchase.Service
	Notify      *notify.Service
	Prices      *price.Service
	Limiter     *ratelimit.Limiter
	Log         *slog.Logger
	// CheckStore fails while the store cannot be written.
	CheckStore func(context.Context) error
}

// Registry holds every operation.
type Registry struct {
	Services
	operations []*Operation
	byID       map[string]*Operation
	sameOrigin func() *http.CrossOriginProtection
}

// New registers the operations, in the order in which tools are listed.
func New(services Services) *Registry {
	r := &Registry{Services: services, byID: map[string]*Operation{}}
	r.sameOrigin = sync.OnceValue(r.newOriginCheck)
	for _, op := range slices.Concat(
		r.everydayOperations(),
		r.invoiceOperations(),
		r.paymentOperations(),
		r.budgetOperations(),
		r.walletOperations(),
		r.addressOperations(),
		r.accountOperations(),
		r.currencyOperations(),
		r.mailOperations(),
		r.webhookOperations(),
		r.grantOperations(),
		r.settingsOperations(),
		r.adminOperations(),
		r.invitationOperations(),
		r.lnurlOperations(),
		r.gatewayOperations(),
	) {
		r.limitChanges(op)
		r.register(op)
	}
	return r
}

// register panics on a faulty declaration, so that no instance starts with one.
func (r *Registry) register(op *Operation) {
	var flaw string
	switch {
	case !slices.Contains(access.Classes, op.Class):
		flaw = "has no access class"
	case op.Role != "" && !slices.Contains(account.Roles, op.Role):
		flaw = "names an unknown role"
	case op.Class == access.Owner && op.Tool:
		flaw = "is the owner's, so it cannot be a tool"
	case r.byID[op.ID] != nil:
		flaw = "is declared twice"
	default:
		r.operations, r.byID[op.ID] = append(r.operations, op), op
		return
	}
	panic(fmt.Sprintf("api: the operation %s %s", op.ID, flaw))
}

// Operations lists them all, in a stable order.
func (r *Registry) Operations() []*Operation { return r.operations }

// Operation finds one by its ID. It returns nil if there is none.
func (r *Registry) Operation(id string) *Operation { return r.byID[id] }
