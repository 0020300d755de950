#!/usr/bin/env bash
# Builds and tests the Node package.
#
#     test.sh              the tests, on a debug build
#     test.sh --lint       oxlint on all JavaScript and TypeScript, and tsc on the source
#     test.sh --matrix     the adapter scenarios on every supported version of each SDK
#     test.sh --packaging  installs a tarball and a git URL of HEAD, outside the checkout
set -euo pipefail
cd "$(dirname "$0")/.."

install() {
    cmp -s "$1/package-lock.json" "$1/node_modules/.installed-lock" && return
    (cd "$1" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error)
    cp "$1/package-lock.json" "$1/node_modules/.installed-lock"
}

# What `cargo test` builds, so that nothing is compiled twice. The tests use the command too.
build() {
    node bindings-node/build.mjs --workspace --all-features --lib --bins --tests
}

install .
export ARGWALL_PROFILE=${ARGWALL_PROFILE:-dev} PATH=$PWD/node_modules/.bin:$PATH

case ${1:-} in
    "")
        install bindings-node/test/versions/oldest
        install bindings-node/test/versions/newest
        build
        tsc -p examples/node
        node --test --test-timeout=300000 --test-reporter=spec bindings-node/test/*.test.mjs
        ;;
    --lint)
        oxlint --deny-warnings -c bindings-node/oxlint.json .
        tsc --strict --noEmit -p bindings-node
        ;;
    --matrix)
        build
        node bindings-node/test/matrix.mjs "${@:2}"
        ;;
    --packaging)
        node --test --test-timeout=1800000 --test-reporter=spec bindings-node/test/packaging.mjs
        ;;
    *)
        echo "usage: $0 [--lint | --matrix | --packaging]" >&2
        exit 2
        ;;
esac
