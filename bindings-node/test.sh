#!/usr/bin/env bash
# Builds and tests the Node package.
#
#     test.sh              the tests, on a debug build
#     test.sh --lint       oxlint on all JavaScript and TypeScript, and tsc on the source
#     test.sh --packaging  installs a tarball and a git URL of HEAD, outside the checkout
set -euo pipefail
cd "$(dirname "$0")/.."

if ! cmp -s package-lock.json node_modules/.installed-lock; then
    npm ci --ignore-scripts --no-audit --no-fund
    cp package-lock.json node_modules/.installed-lock
fi
export ARGWALL_PROFILE=${ARGWALL_PROFILE:-dev} PATH=$PWD/node_modules/.bin:$PATH

case ${1:-} in
    "")
        # What `cargo test` builds, so that nothing is compiled twice. The tests use the command too.
        node bindings-node/build.mjs --workspace --all-features --lib --bins --tests
        tsc -p examples/node
        node --test --test-timeout=300000 --test-reporter=spec bindings-node/test/*.test.mjs
        ;;
    --lint)
        oxlint --deny-warnings -c bindings-node/oxlint.json .
        tsc --strict --noEmit -p bindings-node
        ;;
    --packaging)
        node --test --test-timeout=1800000 --test-reporter=spec bindings-node/test/packaging.mjs
        ;;
    *)
        echo "usage: $0 [--lint | --packaging]" >&2
        exit 2
        ;;
esac
