name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, platform: linux-x64-gnu, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04, platform: linux-x64-musl, target: x86_64-unknown-linux-musl }
          - { runner: ubuntu-24.04-arm, platform: linux-arm64-gnu, target: aarch64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, platform: linux-arm64-musl, target: aarch64-unknown-linux-musl }
          - { runner: macos-26, platform: darwin-arm64, target: aarch64-apple-darwin }
          - { runner: macos-26-intel, platform: darwin-x64, target: x86_64-apple-darwin }
          - { runner: windows-2025, platform: win32-x64, target: x86_64-pc-windows-msvc }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
      PYTHON: python
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"

      - name: The wheels, the npm packages and the command
        run: scripts/package --target "$TARGET" --out dist

      - name: Run them
        if: runner.os != 'Linux'
        run: tests/packaging/smoke dist "$PLATFORM"
      - name: Run them here, and on glibc 2.28
        if: endsWith(matrix.platform, '-gnu')
        run: |
          scripts/test-packages dist
          docker run --rm -v "$PWD:/argwall:ro" -w /argwall -e PYTHON=python3.11 almalinux:8 sh -ec "
            dnf -qy module install nodejs:20
            dnf -qy install python3.11
            tests/packaging/smoke dist $PLATFORM"
      - name: Run them on Alpine
        if: endsWith(matrix.platform, '-musl')
        run: |
          docker run --rm -v "$PWD:/argwall:ro" -w /argwall node:24-alpine sh -ec "
            apk add --quiet python3
            tests/packaging/smoke dist $PLATFORM"

      - name: The C archive
        if: ${{ !endsWith(matrix.platform, '-musl') }}
        run: |
          if [ "$RUNNER_OS" = Linux ]; then
            PATH=$PWD/target/package-tools/bin:$PATH cargo zigbuild --release --locked -p argwall-c --target "$TARGET.2.17"
          else
            cargo build --release --locked -p argwall-c --target "$TARGET"
          fi
          folder=argwall-c-$PLATFORM
          if [ "$RUNNER_OS" = Windows ]; then
            mkdir -p "$folder/include" "$folder/lib"
            cp ffi-c/include/argwall.h "$folder/include"
            cp "target/$TARGET"/release/argwall.{lib,dll,dll.lib} "$folder/lib"
          else
            ffi-c/install "$folder" "target/$TARGET/release"
          fi
          cp LICENSE-* compiler/src/format/LICENSE-UNICODE "$folder"
          tar -czf "dist/$folder.tar.gz" "$folder"

      - name: Keep one copy of what has no platform
        if: matrix.platform != 'linux-x64-gnu'
        run: rm dist/{argwall,argwall-cli}-[0-9]*.tgz dist/{argwall,argwall_cli}-[0-9]*.tar.gz

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.platform }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
