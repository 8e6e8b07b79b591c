#!/usr/bin/env bash
# Runs `waggle prove` for action.yml. Its argument is the waggle command, and its inputs are the INPUT_* variables.
set -euo pipefail
waggle=$1

refuse() {
    echo "::error::$1"
    exit 2
}

# Under pull_request_target and its kin, a fork's code would run beside the repository's secrets.
[ "$GITHUB_EVENT_NAME" = pull_request ] || refuse "This action runs only on the event pull_request; start it with that."
cd "$GITHUB_WORKSPACE"
# GITHUB_SHA is the forge's own merge, whose first parent is the base. A branch may end in a merge too, the other way round.
{ [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ] && git rev-parse --quiet --verify 'HEAD^2' >/dev/null; } ||
    refuse "The checkout is not the pull request's merge with its parents; give actions/checkout fetch-depth: 2, and no ref."
base=$(git rev-parse --short=12 'HEAD^1')
merge=$(git rev-parse --short=12 HEAD)

flags=(--from "$GITHUB_WORKSPACE/${INPUT_PATH:-.}" --sandbox auto --json --markdown "$GITHUB_STEP_SUMMARY")
# Without this, `python` would be Waggle's own, which lacks what the workflow has installed.
if [ -n "${INPUT_PYTHON:-}" ]; then
    flags+=("--python=$(realpath --no-symlinks "$INPUT_PYTHON")")
elif [ ! -e "${INPUT_PATH:-.}/.venv" ] || git ls-files --error-unmatch "${INPUT_PATH:-.}/.venv" >/dev/null 2>&1; then
    flags+=("--python=$(command -v python3)")
fi
for name in command call make-input suite build check max-slowdown time; do
    variable=INPUT_$(echo "$name" | tr 'a-z-' 'A-Z_')
    [ -z "${!variable:-}" ] || flags+=("--$name=${!variable}")
done
for name in benchmark accept; do
    variable=INPUT_${name^^}
    while read -r line; do
        [ -z "$line" ] || flags+=("--$name=$line")
    done <<<"${!variable:-}"
done
case ${INPUT_ALLOW_CHANGED_OUTPUT:-false} in
    true) flags+=(--allow-changed-output) ;;
    false) ;;
    *) refuse "allow-changed-output must be true or false." ;;
esac
case ${INPUT_ALLOW_UNDECIDED:-false} in
    true | false) ;;
    *) refuse "allow-undecided must be true or false." ;;
esac

# Waggle looks for tools and settings outside the sandbox, so the pull request's files must not be there to find.
# Nor may what its code prints be taken for a command to the runner.
place=$(mktemp -d "$RUNNER_TEMP/waggle.XXXXXX")
token=$(head -c 16 /dev/urandom | sha256sum | cut -c 1-32)
git checkout --quiet --detach "$base"
trap 'echo "::$token::"; git -C "$GITHUB_WORKSPACE" checkout --quiet --detach "$merge"' EXIT
echo "::stop-commands::$token"
cd "$place"

status=0
{ "$waggle" prove "$base..$merge" "${flags[@]}" >proof.json; } 2>&1 || status=$?
if [ -s proof.json ]; then
    cat proof.json
    key() { python3 -I -c 'import json, sys; print(json.load(open("proof.json"))[sys.argv[1]] or "")' "$1"; }
    printf 'outcome=%s\njson=%s\ngate=%s\n' "$(key outcome)" "$place/proof.json" "$(key gate)" >>"$GITHUB_OUTPUT"
fi
if [ "$status" = 3 ]; then
    [ "${INPUT_ALLOW_UNDECIDED:-false}" = false ] || exit 0
    echo "The gate is undecided; give the action a longer time, a wider max-slowdown, or allow-undecided: true."
fi
exit "$status"
