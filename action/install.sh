#!/usr/bin/env bash
# Installs Waggle for action.yml, in $RUNNER_TEMP/waggle-venv, and leaves the workflow's own Python as it is.
# With the argument `look`, it only says whether the runner has a Python that will do. $SPARE_PYTHON is tried last.
set -euo pipefail
cd "$RUNNER_TEMP"

will_do() { "$1" -I -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

python=
for each in python3 python3.14 python3.13 python3.12 python3.11; do
    if will_do "$each"; then
        python=$each
        break
    fi
done
if [ "${1:-}" = look ]; then
    echo "python=$python" >>"$GITHUB_OUTPUT"
    exit
fi

if [ -z "$python" ]; then
    python=${SPARE_PYTHON:-}
    if [ -n "$python" ] && ! will_do "$python"; then
        # A container has the runner's tools at another path than the one where they look for their libraries.
        libraries=$(dirname "$python")/../lib
        export LD_LIBRARY_PATH=$libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        echo "libraries=$libraries" >>"$GITHUB_OUTPUT"
    fi
    if ! will_do "$python"; then
        echo "::error::Waggle needs Python 3.11 or later, with venv; install one, such as python3.12, in an earlier step."
        exit 2
    fi
fi
"$python" -I -m venv --clear waggle-venv
waggle-venv/bin/pip install --quiet -c "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"
