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
          files: ['**/format/*.go', '**/plugin/event/*.go', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics, desc: these import nothing of ours}
        source:
          list-mode: lax
          files: ['**/plugin/source/**', '!$test']
          allow:
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source
          deny:
            - {pkg: github.com/kcp-metrics, desc: what all sources share knows none of them}
        kube:
          list-mode: lax
          files: ['**/plugin/kube/**', '!$test']
          allow:
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube
          deny:
            - {pkg: github.com/kcp-metrics, desc: kube is for any API server}
        kcp:
          list-mode: lax
          files: ['**/plugin/kcp/**', '!$test']
          allow:
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube
          deny:
            - {pkg: github.com/kcp-metrics, desc: kcp knows no syncer}
        match:
          list-mode: lax
          files: ['**/plugin/match/**', '!$test']
          allow:
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event
          deny:
            - {pkg: github.com/kcp-metrics, desc: the matcher only emits events}
        sources:
          files: ['**/plugin/{agent,syncer,watch,lifecycle,scrape,workload,load,live,input}/**', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor, desc: sources only emit events}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view, desc: sources only emit events}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/tui, desc: sources only emit events}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/exporter, desc: sources only emit events}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/doctor, desc: sources only emit events}
        syncers:
          files: ['**/plugin/**', '**/cmd/*.go', '!**/plugin/syncer/**', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent, desc: ask package syncer}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/inplace, desc: ask package syncer}
        monitor:
          list-mode: lax
          files: ['**/plugin/monitor/**', '!$test']
          allow:
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor
          deny:
            - {pkg: github.com/kcp-metrics, desc: the monitor knows events and nothing else}
        consumers:
          list-mode: lax
          files: ['**/plugin/{view,exporter,tui}/**', '!$test']
          allow:
            - github.com/kcp-metrics/kubectl-kcp-metrics/format
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/view
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story$ # for the page of an object
            - github.com/kcp-metrics/kubectl-kcp-metrics/plugin/input/recording # for the keys that steer a replay
          deny:
            - {pkg: github.com/kcp-metrics, desc: consumers read the snapshot}
        pure:
          files: ['**/plugin/{match,monitor,view}/**', '!$test']
          deny:
            - {pkg: net, desc: only sources touch the network}
            - {pkg: os, desc: only sources read files}
            - {pkg: k8s.io, desc: only sources know Kubernetes}
        story:
          files: ['**/plugin/story/*.go', '!$test']
          deny:
            - {pkg: net, desc: lookup reads the evidence}
            - {pkg: os, desc: lookup reads the evidence}
            - {pkg: context, desc: lookup reads the evidence}
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story/lookup, desc: a story is a pure function of its evidence}
        writes:
          files: ['**/plugin/**', '**/cmd/*.go', '!**/cmd/bench*.go', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/plugin/load, desc: only bench writes}
        product:
          files: ['**/plugin/**', '**/format/**', '**/cmd/*.go', '!$test']
          deny:
            - {pkg: github.com/kcp-metrics/kubectl-kcp-metrics/cmd, desc: nothing imports the commands or the test kit}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests start programs and open files whose names they have just made, and seed their own randomness.
      - path: (_test\.go|cmd/internal/(harness|standin)/)
        linters: [gosec]
