# Shared by the test scripts, which source it from the repository's root.

# have WHAT TOOL...: whether the tools that the test WHAT needs exist. Under CI they must.
have() {
  local what=$1 tool
  shift
  for tool; do
    command -v "$tool" >/dev/null && continue
    if [ -n "${CI:-}" ]; then
      echo "error: $what needs $tool" >&2
      exit 1
    fi
    echo "skipped: $what ($tool is not installed)"
    return 1
  done
}

step() { echo "== [${SECONDS}s] $*"; }

target_dir=${CARGO_TARGET_DIR:-$PWD/target}
argwall=$target_dir/debug/argwall
uv=$target_dir/python/uv/bin/uv
warnings=(-Wall -Wextra -Wpedantic -Werror)

install_uv() {
  [ -x "$uv" ] || python3 -m pip install -q --root-user-action=ignore --target "${uv%/bin/uv}" uv==0.14.0
}

# prepare NAME FOLDER OPTION...: compiles FOLDER's tools and policy into $out/NAME/image.h, and
# leaves the CLI's verdicts on its calls, if it has any, in $out/NAME/expected.jsonl.
prepare() {
  local into=$out/$1 folder=$2
  local options=(--tools "$folder/tools.json" "${@:3}")
  [ ! -f "$folder/argwall.toml" ] || options+=(--policy "$folder/argwall.toml")
  mkdir -p "$into"
  "$argwall" compile "${options[@]}" ${compact:+--compact} --json -o "$into/image.h" >"$into/cost.json"
  [ -f "$folder/calls.jsonl" ] || return 0
  cp "$folder/calls.jsonl" "$into"
  "$argwall" check "${options[@]}" --json "$into/calls.jsonl" >"$into/expected.jsonl" || [ $? = 1 ]
}
