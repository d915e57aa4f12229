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
