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
          - { runner: ubuntu-22.04, platform: linux-x64 }
          - { runner: ubuntu-22.04-arm, platform: linux-arm64 }
          - { runner: macos-15, platform: macos-arm64 }
          - { runner: macos-15-intel, platform: macos-x64 }
          - { runner: windows-2022, platform: windows-x64 }
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal && mkdir dist

      - name: The wheel
        run: |
          python -m pip install 'maturin>=1.9,<2'
          maturin build --release --locked --manifest-path bindings-python/Cargo.toml --out dist
          python -m pip install dist/*.whl
          python -c "import argwall; assert not argwall.Schema({'type': 'string'}).is_valid(1)"
      - name: The sdist
        if: matrix.platform == 'linux-x64'
        run: maturin sdist --manifest-path bindings-python/Cargo.toml --out dist

      - name: The npm tarball
        run: |
          npm ci --ignore-scripts
          tarball=$(npm pack --silent)
          mv "$tarball" "dist/${tarball%.tgz}-$PLATFORM.tgz"
          node -e "require('assert')(!new (require('./').Schema)({ type: 'string' }).isValid(1))"

      - name: The C archive
        run: |
          cargo build --release --locked -p argwall-c
          folder=argwall-c-$PLATFORM
          if [ "$RUNNER_OS" = Windows ]; then
            mkdir -p "$folder/include" "$folder/lib"
            cp ffi-c/include/argwall.h "$folder/include"
            cp target/release/argwall.{lib,dll,dll.lib} "$folder/lib"
          else
            ffi-c/install "$folder" target/release
          fi
          cp LICENSE-* compiler/src/format/LICENSE-UNICODE "$folder"
          tar -czf "dist/$folder.tar.gz" "$folder"

      - name: The command
        run: |
          folder=argwall-cli-$PLATFORM
          cargo install --locked --no-track --path cli --root "$folder"
          "$folder/bin/argwall" test --tools examples/tools.json examples/calls.jsonl
          cp LICENSE-* compiler/src/format/LICENSE-UNICODE "$folder"
          tar -czf "dist/$folder.tar.gz" "$folder"

      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: dist

  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes dist/*
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
