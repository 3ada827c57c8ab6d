name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - name: The tag is the crate's version, and its fixtures are kept
        run: |
          test "v$(cargo pkgid hookpost | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
          test -d "testdata/released/${GITHUB_REF_NAME#v}"
      # The tests of a full disk mount a small file system in a user namespace.
      - run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      # The runner has Chrome, and Ubuntu's Chromium is a snap.
      - run: CHROMIUM=google-chrome scripts/test

  build:
    needs: test
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The older the C library, the more systems the binary runs on.
    container: ubuntu:22.04
    timeout-minutes: 45
    steps:
      - run: |
          apt-get update
          apt-get install --yes --no-install-recommends build-essential ca-certificates curl git jq
          curl --proto '=https' --silent --show-error --fail https://sh.rustup.rs |
            sh -s -- -y --profile minimal --default-toolchain "$RUSTUP_TOOLCHAIN"
          echo "$HOME/.cargo/bin" >> "$GITHUB_PATH"
      - uses: actions/checkout@v4
      - run: |
          scripts/build-deb
          mkdir dist
          mv target/debian/*.deb dist
          tar -czf "dist/hookpost-$GITHUB_REF_NAME-linux-$(uname -m).tar.gz" LICENSE-MIT LICENSE-APACHE \
            -C target/debian/debian/hookpost/usr bin share
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist

  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: |
          sha256sum hookpost* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes hookpost* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
