# `make release` builds these archives into dist/, and publishes nothing.
version: 2
project_name: extauthz

builds:
  - main: ./cmd/extauthz
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath, -buildvcs=true] # `extauthz version` reads the tag from the build information
    ldflags: [-s -w]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - wrap_in_directory: true
    files:
      - README.md
      - CHANGELOG.md
      - docs
      - envoy
      - deploy
      - testdata/demo.yaml

checksum:
  name_template: checksums.txt

changelog:
  disable: true

release:
  disable: true
