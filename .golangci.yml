version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, intrange, misspell, nilnesserr, unconvert, usestdlibvars, wastedassign]
  settings:
    staticcheck:
      dot-import-whitelist: [github.com/berth-scheduler/berth/internal/testkit]
formatters:
  enable: [gofmt]
issues:
  max-same-issues: 0
