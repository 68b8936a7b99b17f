version: "2"

run:
  build-tags: [gms_pure_go, soak]
  tests: true

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - nilnesserr
    - nolintlint
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    errcheck:
      exclude-functions:
        # Deferred, it fails only because the transaction is already over.
        - (*database/sql.Tx).Rollback
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling] # Close, Flush, Remove and printing

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
