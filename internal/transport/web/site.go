// Package web is the owner's web app: sign-in, consent, approvals, and the pages
// under /wallet and /admin. Handlers read forms, call core services and render views.
package web

import (
	"net/http"
	"time"

	"github.com/satchel-mcp/satchel/internal/core/access"
	"github.com/satchel-mcp/satchel/internal/core/account"
	"github.com/satchel-mcp/satchel/internal/core/address"
	"github.com/satchel-mcp/satchel/internal/core/admin"
	"github.com/satchel-mcp/satchel/internal/core/connection"
	"github.com/satchel-mcp/satchel/internal/core/invoice"
	"github.com/satchel-mcp/satchel/internal/core/nip46"
	"github.com/satchel-mcp/satchel/internal/core/notify"
	"github.com/satchel-mcp/satchel/internal/core/payment"
	"github.com/satchel-mcp/satchel/internal/core/price"
	"github.com/satchel-mcp/satchel/internal/core/purchase"
	"github.com/satchel-mcp/satchel/internal/core/settings"
	"github.com/satchel-mcp/satchel/internal/core/signin"
	"github.com/satchel-mcp/satchel/internal/core/wallet"
	"github.com/satchel-mcp/satchel/internal/platform/fault"
	"github.com/satchel-mcp/satchel/internal/platform/ratelimit"
	"github.com/satchel-mcp/satchel/internal/transport/oauth"
	"github.com/satchel-mcp/satchel/internal/transport/web/page"
)

// Site serves the pages of one instance.
type Site struct {
	page.Kit
	Auth         *access.Authenticator
	Authorizer   *oauth.Authorizer
	Accounts     *account.Service
	SignIns      *signin.Service
	Admin        *admin.Service
	Settings     *settings.Service
	Connections  *connection.Service
	Wallets      *wallet.Service
	Invoices     *invoice.Service
	Addresses    *address.Service
	Payments     *payment.Engine
	Notify       *notify.Service
	Purchases    *purchase.Service
	Prices       *price.Service
	RemoteSigner *nip46.Service
	Limiter      *ratelimit.Limiter
	// RateLimitAnonymous is the requests a minute from one address before sign-in.
	RateLimitAnonymous int
	Now                func() time.Time
}

// Mount adds the site's routes to mux.
func (s *Site) Mount(mux *http.ServeMux) {
	mux.HandleFunc(page.AssetRoute, page.ServeAsset)
	page.MountInstall(mux)
	for from, to := range map[string]string{"/": homePath, homePath + "/": homePath, adminPath + "/": adminPath} {
		mux.Handle("GET "+from+"{$}", http.RedirectHandler(to, http.StatusSeeOther))
	}
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		s.Error(w, r, fault.New(fault.NotFound, "There is no page at this address."))
	})

	// Sign-ins are rate limited by IP address even with a cookie. Each cookie has a limit
	// of its own, so counting against it would allow an endless chain of sign-ins.
	byIP := func(pattern string, h handler) { mux.Handle(pattern, s.serve((*request).limitByIP, h)) }
	byIP("POST /api/sign-in", s.signInWithNostr)
	byIP("POST /sign-in/passkey", s.signInWithPasskey)
	byIP("POST /sign-up/passkey", s.signUpWithPasskey)

	anyone := func(pattern string, h handler) { mux.Handle(pattern, s.serve((*request).authenticate, h)) }
	anyone("GET /sign-in", s.showSignIn)
	anyone("POST /sign-out", s.signOut)
	anyone("POST /sign-in/passkey/options", s.passkeySignInOptions)
	anyone("POST /sign-up/passkey/options", s.passkeySignUpOptions)
	anyone("POST /signer/start", s.startSigner)
	anyone("POST /signer/advance", s.advanceSigner)
	anyone("GET /oauth/authorize", s.showConsent)
	anyone("POST /oauth/authorize", s.answerConsent)

	owner := func(pattern string, h handler) { anyone(pattern, ownerOnly(h)) }
	owner("GET /wallet", s.showHome)
	owner("POST /wallet/pause", s.pause)
	owner("POST /wallet/resume", s.resume)

	owner("GET /wallet/wallets/new", s.showNewWallet)
	owner("POST /wallet/wallets", s.addWallet)
	owner("POST /wallet/wallets/link", s.beginWalletLink)
	owner("GET /wallet/wallets/linked", s.finishWalletLink)
	owner("GET /wallet/wallets/{id}", s.showWallet)
	owner("GET /wallet/wallets/{id}/balance", s.balance)
	owner("POST /wallet/wallets/{id}/name", s.renameWallet)
	owner("POST /wallet/wallets/{id}/default", s.makeDefaultWallet)
	owner("POST /wallet/wallets/{id}/rules", s.setWalletRules)
	owner("POST /wallet/wallets/{id}/connection", s.replaceWalletConnection)
	owner("POST /wallet/wallets/{id}/remove", s.removeWallet)
	owner("POST /wallet/wallets/{id}/restore", s.restoreWallet)

	owner("GET /wallet/apps", s.showApps)
	owner("GET /wallet/apps/keys/new", s.showNewKey)
	owner("POST /wallet/apps/keys", s.createKey)
	owner("GET /wallet/apps/{id}", s.showApp)
	owner("POST /wallet/apps/{id}", s.manageApp)
	owner("POST /wallet/apps/{id}/key", s.replaceKey)
	owner("POST /wallet/apps/{id}/revoke", s.revokeApp)

	owner("GET /wallet/payments", s.showPayments)
	owner("GET /wallet/payments.csv", s.exportPayments)
	owner("GET /wallet/payments/{id}", s.showPayment)
	owner("GET /wallet/content/{id}", s.downloadContent)
	owner("POST /wallet/payments/{id}/settle", s.settlePayment)

	owner("GET /approve/{id}", orBudget(s.showApproval, s.showBudgetRequest))
	owner("POST /approve/{id}", orBudget(s.approvePayment, s.answerBudgetRequest))
	owner("POST /approve/{id}/options", s.approvalOptions)
	owner("POST /approve/{id}/code", orBudget(s.sendApprovalCode, s.sendBudgetCode))
	owner("POST /approve/{id}/deny", orBudget(s.denyPayment, s.declineBudgetRequest))

	owner("GET /wallet/invoices", s.showInvoices)
	owner("GET /wallet/invoices.csv", s.exportInvoices)
	owner("POST /wallet/invoices", s.makeInvoice)
	owner("GET /wallet/invoices/{id}", s.showInvoice)
	owner("GET /wallet/invoices/{id}/status", s.awaitInvoice)

	owner("GET /wallet/addresses", s.showAddresses)
	owner("POST /wallet/addresses", s.createAddress)
	owner("GET /wallet/addresses/{id}", s.showAddress)
	owner("POST /wallet/addresses/{id}/wallet", s.setAddressWallet)
	owner("POST /wallet/addresses/{id}/primary", s.makePrimaryAddress)
	owner("POST /wallet/addresses/{id}/delete", s.deleteAddress)

	owner("GET /wallet/account", s.showAccount)
	owner("POST /wallet/account/name", s.setName)
	owner("POST /wallet/account/limit", s.setAccountLimit)
	owner("POST /wallet/account/currency", s.setCurrency)
	owner("GET /wallet/price", s.currentPrice)
	owner("POST /wallet/account/email", s.requestEmail)
	owner("POST /wallet/account/email/confirm", s.confirmEmail)
	owner("POST /wallet/account/email/remove", s.removeEmail)
	owner("POST /wallet/account/passkeys/options", s.addPasskeyOptions)
	owner("POST /wallet/account/passkeys", s.addPasskey)
	owner("POST /wallet/account/passkeys/{id}/remove", s.removePasskey)
	owner("POST /wallet/account/nostr", s.addNostrKey)
	owner("POST /wallet/account/nostr/remove", s.removeNostrKey)
	owner("POST /wallet/account/tokens", s.issueAPIToken)
	owner("GET /wallet/activity", s.showOwnActivity)
	owner("POST /sign-out/everywhere", s.signOutEverywhere)

	owner("GET /wallet/waiting", s.countWaiting)
	owner("GET /wallet/notifications", s.showNotifications)
	owner("POST /wallet/notifications/devices", s.addDevice)
	owner("POST /wallet/notifications/webhooks", s.addWebhook)
	owner("GET /wallet/notifications/{id}", s.showChannel)
	owner("POST /wallet/notifications/{id}/events", s.chooseEvents)
	owner("POST /wallet/notifications/{id}/test", s.testChannel)
	owner("POST /wallet/notifications/{id}/retry", s.retryDelivery)
	owner("POST /wallet/notifications/{id}/remove", s.removeChannel)

	owner("GET /admin", s.showUsers)
	owner("GET /admin/users/{id}", s.showUser)
	owner("POST /admin/users/{id}/role", s.setRole)
	owner("POST /admin/users/{id}/disabled", s.setUserDisabled)
	owner("POST /admin/users/{id}/addresses/{username}/disabled", s.setAddressDisabled)
	owner("GET /admin/activity", s.showInstanceActivity)
	owner("GET /admin/invitations", s.showInvitations)
	owner("POST /admin/invitations", s.invite)
	owner("POST /admin/invitations/{id}/withdraw", s.withdrawInvitation)
	owner("GET /admin/settings", s.showSettings)
	owner("POST /admin/settings", s.changeSettings)
	owner("POST /admin/settings/registration", s.changeRegistration)
}
