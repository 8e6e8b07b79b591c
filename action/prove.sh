#!/usr/bin/env bash
# Runs `waggle prove` for action.yml. Its inputs are the INPUT_* variables.
# Its arguments are the waggle command and the Python that runs it, which needs the folder $LIBRARIES if that is set.
set -euo pipefail
waggle=$1
python=${2:-python3}
[ -z "${LIBRARIES:-}" ] || export LD_LIBRARY_PATH=$LIBRARIES${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

refuse() {
    echo "::error::$1"
    exit 2
}

# An earlier step may have installed the pull request's own hooks.
git() { command git -C "$GITHUB_WORKSPACE" -c core.hooksPath=/dev/null -c core.fsmonitor= "$@"; }

# Under pull_request_target and its kin, a fork's code would run beside the repository's secrets.
case $GITHUB_EVENT_NAME:${INPUT_AGAINST:+against} in
    pull_request: | schedule:against | workflow_dispatch:against | push:against) ;;
    pull_request:against) refuse "A pull request is compared with its base; give against only on other events." ;;
    *) refuse "This action runs only on the event pull_request, or with against on schedule, workflow_dispatch or push." ;;
esac
cd "$GITHUB_WORKSPACE"
place=$(mktemp -d "$RUNNER_TEMP/waggle.XXXXXX")
if [ ! -O . ]; then
    # In a container the checkout belongs to the runner's user, and git would refuse it.
    command git -C "$place" config --file gitconfig include.path "${GIT_CONFIG_GLOBAL:-${HOME:-}/.gitconfig}"
    command git -C "$place" config --file gitconfig safe.directory "$(pwd -P)"
    export GIT_CONFIG_GLOBAL=$place/gitconfig
fi
if [ -z "${INPUT_AGAINST:-}" ]; then
    # GITHUB_SHA is the forge's own merge, whose first parent is the base. A branch may end in a merge too, the other way round.
    { [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ] && git rev-parse --quiet --verify 'HEAD^2' >/dev/null; } ||
        refuse "The checkout is not the pull request's merge with its parents; give actions/checkout fetch-depth: 2, and no ref."
    base=$(git rev-parse --short=12 'HEAD^1')
else
    [ "$(git rev-parse HEAD)" = "$GITHUB_SHA" ] || refuse "The checkout is not the event's own commit; give actions/checkout no ref."
    against=$INPUT_AGAINST
    [ "$against" != latest-tag ] || against=$(git describe --tags --abbrev=0 'HEAD^' 2>/dev/null) || against=
    base=$(git rev-parse --quiet --verify --short=12 --end-of-options "$against^{commit}") ||
        refuse "against names no commit of the checkout; correct it, or give actions/checkout fetch-depth: 0."
fi
merge=$(git rev-parse --short=12 HEAD)

flags=(--from "$GITHUB_WORKSPACE/${INPUT_PATH:-.}" --sandbox auto --json --markdown "$GITHUB_STEP_SUMMARY")
# Without this, `python` would be Waggle's own, which lacks what the workflow has installed.
if [ -n "${INPUT_PYTHON:-}" ]; then
    flags+=("--python=$(realpath --no-symlinks "$INPUT_PYTHON")")
elif [ ! -e "${INPUT_PATH:-.}/.venv" ] || git ls-files --error-unmatch "${INPUT_PATH:-.}/.venv" >/dev/null 2>&1; then
    if found=$(command -v python3); then flags+=("--python=$found"); fi
fi
if [ "${INPUT_MAX_SLOWDOWN:-}" = auto ]; then
    flags+=(--gate)
    INPUT_MAX_SLOWDOWN=
fi
for name in name command call make-input suite build check max-slowdown time; do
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
split='import os, shlex, sys; sys.stdout.buffer.writelines(os.fsencode(w) + b"\0" for w in shlex.split(sys.argv[1]))'
"$python" -I -c "$split" "${INPUT_FLAGS:-}" >"$place/flags" 2>/dev/null || refuse "flags has a quote that is not closed; close it."
mapfile -d '' -t -O "${#flags[@]}" flags <"$place/flags"

# Prints a tree of the files as earlier steps have left them, with any that they have put where the base has one.
as_left() (
    export GIT_INDEX_FILE=$place/index-as-left
    cp -p "$index" "$GIT_INDEX_FILE"
    git add --update || exit
    git diff -z --name-only --no-renames --diff-filter=D --cached "$base" | while IFS= read -r -d '' name; do
        if [ -f "$name" ] || [ -L "$name" ]; then git update-index --add -- "$name" 2>/dev/null || true; fi
    done
    git write-tree
)

# shellcheck disable=SC2317,SC2329  # The trap calls it.
put_back() {
    git read-tree --reset -u "$left"
    git update-ref --no-deref HEAD "$merge"
    cp -p "$place/index" "$index"
    git update-index -q --refresh || true
}

index=$(realpath "$(git rev-parse --git-path index)")
# Git needs an index's date, to notice a file that was changed just after it.
cp -p "$index" "$place/index"
left=$(as_left)
git diff --quiet "$merge" "$left" || echo "Earlier steps have changed tracked files. The commits are compared without that."

# Waggle looks for tools and settings outside the sandbox, so the pull request's files must not be there to find.
# Nor may what its code prints be taken for a command to the runner.
token=$(head -c 16 /dev/urandom | sha256sum | cut -c 1-32)
trap 'echo "::$token::"; put_back' EXIT
echo "::stop-commands::$token"
cp -p "$place/index-as-left" "$index"
git read-tree --reset -u "$base"
git update-ref --no-deref HEAD "$base"
cd "$place"

status=0
{ "$waggle" prove "$base..$merge" "${flags[@]}" >proof.json; } 2>&1 || status=$?
if [ -s proof.json ]; then
    cat proof.json
    key() { "$python" -I -c 'import json, sys; print(json.load(open("proof.json"))[sys.argv[1]] or "")' "$1"; }
    printf 'outcome=%s\njson=%s\ngate=%s\n' "$(key outcome)" "$place/proof.json" "$(key gate)" >>"$GITHUB_OUTPUT"
fi
if [ "$status" = 3 ]; then
    [ "${INPUT_ALLOW_UNDECIDED:-false}" = false ] || exit 0
    echo "The gate is undecided; give the action a longer time, a wider max-slowdown, or allow-undecided: true."
fi
exit "$status"
