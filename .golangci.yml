version: "2"

run:
  build-tags: [integration]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocheckcompilerdirectives
    - gocritic
    - gosec
    - intrange
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - sloglint
    - unconvert
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      # Imports point down: app, transport, core, lightning, platform.
      rules:
        deployed:
          files: ["**/functions/**", "**/internal/**", "!**/local/**", "!$test"]
          deny:
            - { pkg: github.com/satchel-mcp/satchel/local, desc: no Lambda may contain the sandbox }
        shipped:
          files: ["**/local/**", "!**/local/test/**", "!$test"]
          deny:
            - { pkg: github.com/satchel-mcp/satchel/local/test, desc: only tests use local/test }
        transport:
          files: ["**/internal/transport/**", "!$test"]
          deny:
            - &app { pkg: github.com/satchel-mcp/satchel/internal/app, desc: imports point down }
            - &bolt { pkg: github.com/satchel-mcp/satchel/internal/platform/store/bolt, desc: rules are written above the store port }
            - &dynamo { pkg: github.com/satchel-mcp/satchel/internal/platform/store/dynamo, desc: rules are written above the store port }
        core:
          files: ["**/internal/core/**", "!$test"]
          deny:
            - *app
            - *bolt
            - *dynamo
            - &transport { pkg: github.com/satchel-mcp/satchel/internal/transport, desc: imports point down }
        # Within core, each of these may import only the core packages that it allows.
        core-base:
          files: ["**/internal/core/activity/**", "**/internal/core/label/**", "**/internal/core/policy/**", "**/internal/core/price/**", "**/internal/core/token/**", "!$test"]
          deny: &rest-of-core
            - { pkg: github.com/satchel-mcp/satchel/internal/core, desc: imports within core follow the order in docs/architecture.md }
        core-account:
          files: ["**/internal/core/account/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow:
            - &activity github.com/satchel-mcp/satchel/internal/core/activity
            - &label github.com/satchel-mcp/satchel/internal/core/label
            - &policy github.com/satchel-mcp/satchel/internal/core/policy
            - &price github.com/satchel-mcp/satchel/internal/core/price
            - &token github.com/satchel-mcp/satchel/internal/core/token
        core-settings:
          files: ["**/internal/core/settings/**", "**/internal/core/notify/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *label, *policy, *token, &account github.com/satchel-mcp/satchel/internal/core/account]
        core-signin:
          files: ["**/internal/core/signin/**", "**/internal/core/client/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *label, *policy, *token, *account, &settings github.com/satchel-mcp/satchel/internal/core/settings]
        core-admin:
          files: ["**/internal/core/admin/**", "**/internal/core/nip46/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *label, *policy, *token, *account, *settings, &signin github.com/satchel-mcp/satchel/internal/core/signin]
        core-connection:
          files: ["**/internal/core/connection/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *label, *policy, *token, *account, *settings, *signin, &client github.com/satchel-mcp/satchel/internal/core/client, &notify github.com/satchel-mcp/satchel/internal/core/notify]
        core-access:
          files: ["**/internal/core/access/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *label, *policy, *token, *account, *settings, *signin, *client, &connection github.com/satchel-mcp/satchel/internal/core/connection]
        core-ledger:
          files: ["**/internal/core/ledger/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *price, *notify, *policy, *account]
        core-wallet:
          files: ["**/internal/core/wallet/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *notify, *label, *policy, *account, &access github.com/satchel-mcp/satchel/internal/core/access, &wallet github.com/satchel-mcp/satchel/internal/core/wallet]
        core-invoice:
          files: ["**/internal/core/invoice/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *price, *account, *notify, *access, *wallet, github.com/satchel-mcp/satchel/internal/core/ledger]
        core-address:
          files: ["**/internal/core/address/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *notify, *label, *account, *access, *wallet, github.com/satchel-mcp/satchel/internal/core/invoice]
        core-payment:
          files: ["**/internal/core/payment/**", "!$test"]
          list-mode: lax
          deny: *rest-of-core
          allow: [*activity, *price, *notify, *policy, *token, *account, *signin, *connection, *access, *wallet, github.com/satchel-mcp/satchel/internal/core/ledger]
        wallet-port:
          files: ["**/internal/core/**", "!**/nwcwallet/**", "!$test"]
          deny:
            - { pkg: github.com/satchel-mcp/satchel/internal/lightning/nwc, desc: core reaches wallets through the port in core/wallet }
            - { pkg: github.com/satchel-mcp/satchel/internal/core/wallet/nwcwallet, desc: core reaches wallets through the port in core/wallet }
        lightning:
          files: ["**/internal/lightning/**", "!$test"]
          deny:
            - *app
            - *transport
            - &core { pkg: github.com/satchel-mcp/satchel/internal/core, desc: imports point down }
        platform:
          files: ["**/internal/platform/**", "!$test"]
          deny:
            - *app
            - *transport
            - *core
            - { pkg: github.com/satchel-mcp/satchel/internal/lightning, desc: imports point down }
    exhaustive:
      default-signifies-exhaustive: true
    gosec:
      excludes:
        - G104 # errcheck covers it
    govet:
      enable: [nilness, unusedwrite]
    nolintlint:
      allow-unused: true # what gosec reports differs between its releases
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling, common-false-positives]
    rules:
      # Tests and their tools run programs and read files that they choose themselves.
      - { path: '_test\.go$|^local/test/', linters: [gosec] }
      - { path: '_test\.go$|^local/test/e2e/', linters: [bodyclose] }

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/satchel-mcp/satchel]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
