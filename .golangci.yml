version: "2"

run:
  build-tags: [browser, spring]

formatters:
  enable: [gofmt]

linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, exhaustive, misspell, nilerr, revive, unconvert, unparam]

  settings:
    exhaustive:
      default-signifies-exhaustive: true
    depguard:
      rules:
        can-be-lifted:
          files: ["**/internal/idempotency/*.go", "**/cmd/dupcheck/*.go", "!$test"]
          deny:
            - { pkg: example.com/pointshop, desc: it must know nothing of the shop }
        the-middleware-needs-only-the-core:
          files: ["**/pkg/**", "!$test"]
          list-mode: lax
          allow: [example.com/pointshop/internal/idempotency]
          deny:
            - { pkg: example.com/pointshop, desc: a service that imports it must get nothing of the shop }
        the-shop-does-not-use-the-middleware:
          files: ["**/internal/**", "**/cmd/server/**", "!**/internal/demo/supplier/**", "!$test"]
          deny:
            - { pkg: example.com/pointshop/pkg, desc: the shop calls internal/idempotency }
        the-pool-knows-nothing-of-keys:
          files: ["**/internal/database/**"]
          deny:
            - { pkg: example.com/pointshop/internal/idempotency, desc: it serves every kind of transaction }
        only-api-go-knows-http:
          files: ["**/internal/{address,order,point,product,voucher}/*.go", "!**/api*.go"]
          deny:
            - { pkg: example.com/pointshop/internal/web, desc: only the api*.go files face HTTP }
        imports-run-one-way:
          files: ["**/internal/**", "!**/internal/demo/**", "!$test"]
          deny:
            - { pkg: example.com/pointshop/internal/demo, desc: only cmd/server knows of the demo }
            - { pkg: example.com/pointshop/internal/testdb, desc: the server must not link test support }

  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [errcheck, unparam]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
