# Shared by the firmware and C test scripts, which source it from the repository's root.

# have WHAT TOOL...: whether the tools that the test WHAT needs exist. Under CI they must.
have() {
  local what=$1 tool
  shift
  for tool; do
    command -v "$tool" >/dev/null && continue
    if [ -n "${CI:-}" ]; then
      echo "error: $what needs $tool (see tests/firmware/packages)" >&2
      exit 1
    fi
    echo "skipped: $what ($tool is not installed)"
    return 1
  done
}

step() { echo "== [${SECONDS}s] $*"; }

target_dir=${CARGO_TARGET_DIR:-$PWD/target}
