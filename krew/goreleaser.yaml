# The archives and the krew manifest. `make dist` runs this, and sets the environment that it reads.
version: 2
project_name: kcp-metrics

snapshot:
  version_template: '{{ trimprefix .Env.VERSION "v" }}'

builds:
  - main: ./cmd/kubectl-kcp_metrics
    binary: kubectl-kcp_metrics
    env: [CGO_ENABLED=0]
    goos: [linux, darwin, windows]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ['-s -w -X {{ .ModulePath }}/cmd.version=v{{ .Version }} -X {{ .ModulePath }}/cmd.commit={{ .Env.COMMIT }}']

archives:
  - name_template: '{{ .ProjectName }}_{{ .Os }}_{{ .Arch }}'
    files:
      - LICENSE
      - {src: krew/kubectl_complete-kcp_metrics, strip_parent: true}

checksum:
  name_template: checksums.txt

changelog:
  disable: true

krews:
  - name: kcp-metrics
    skip_upload: true
    homepage: '{{ .Env.RELEASE_URL }}'
    url_template: '{{ .Env.RELEASE_URL }}/releases/download/v{{ .Version }}/{{ .ArtifactName }}'
    short_description: Show kcp sync latency per workspace
    description: |
      Measures how long changes take to sync between kcp and its service
      clusters, per workspace, and shows what is stuck and what it costs in
      CPU and memory. It needs nothing deployed. Only its bench command,
      which finds how much load sync can take, writes anything.
    caveats: |
      For completion, copy this script once into a folder on PATH:
        cp "${KREW_ROOT:-$HOME/.krew}"/store/kcp-metrics/*/kubectl_complete-kcp_metrics ~/.local/bin/
