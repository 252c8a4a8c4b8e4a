name: release

on:
  push:
    tags: ['v*']

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v5
        with: {go-version-file: go.mod}
      - uses: goreleaser/goreleaser-action@v6
        with: {version: '~> v2', install-only: true}
      - run: make test
      - run: make dist DISTFLAGS=
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
      - run: |
          for arch in amd64 arm64; do
            make image ARCH=$arch
            docker save "kcp-metrics:$GITHUB_REF_NAME" | gzip > "dist/kcp-metrics_image_$arch.tar.gz"
          done
      - run: gh release upload "$GITHUB_REF_NAME" dist/krew/kcp-metrics.yaml dist/kcp-metrics_image_*.tar.gz
        env:
          GH_TOKEN: ${{ secrets.GITHUB_TOKEN }}
