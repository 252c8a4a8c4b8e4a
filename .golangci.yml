version: "2"

run:
  build-tags: [e2e, bench]
  timeout: 20m

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/kcp-metrics]

linters:
  enable: [bodyclose, depguard, errorlint, gocritic, gosec, misspell, nilnil, noctx, nolintlint, revive, unconvert, unparam, usetesting]
  settings:
    errcheck:
      exclude-functions:
        # A bufio.Writer keeps its first error for Flush.
        - (*bufio.Writer).Write
        - (*bufio.Writer).WriteByte
        - (*bufio.Writer).WriteString
    gosec:
      excludes: [G104] # errcheck does this, with the exceptions above
    nolintlint:
      require-explanation: true
      require-specific: true
    # Imports run one way, as docs/architecture.md draws them.
    depguard:
      rules:
        leaves:
          files: ['**/format/*.go', '**/plugin/{event,clock,lines,task,demo}/*.go', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics, desc: these import nothing of ours}
        folds:
          list-mode: lax
          files: ['**/plugin/{latency,series,monitor}/*.go', '!$test']
          allow:
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series
          deny:
            - {pkg: github.com/kcp-metrics, desc: folds know events and nothing else}
        pure:
          files: ['**/plugin/{match,latency,series,monitor,view,compare,gate}/*.go', '!$test']
          deny:
            - {pkg: net, desc: only sources touch the network}
            - {pkg: os, desc: only sources read files}
            - {pkg: k8s.io, desc: only sources know Kubernetes}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/clock, desc: time comes with the events}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/tui, desc: the screen comes last}
        consumers:
          files: ['**/plugin/{view,compare,gate,exporter,tui}/*.go', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube, desc: consumers read the snapshot}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/live, desc: consumers read the snapshot}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/scrape, desc: consumers read the snapshot}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/synclog, desc: consumers read the snapshot}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/watch, desc: consumers read the snapshot}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/workload, desc: consumers read the snapshot}
        sources:
          files: ['**/plugin/{kube,exposition,scrape,watch,match,synclog,workload,recording,input,live}/*.go', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/latency, desc: sources only emit events}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/series, desc: sources only emit events}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor, desc: sources only emit events}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view, desc: sources only emit events}
        product:
          files: ['**/plugin/**', '**/format/**', '**/cmd/*.go', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/cmd, desc: nothing imports the commands}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/standin, desc: stand-ins are for tests}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests start programs and open files whose names they have just made, and seed their own randomness.
      - path: (_test\.go|cmd/harness/|plugin/standin/)
        linters: [gosec]
