name: Waggle prove
description: Proves whether a pull request is faster, slower or the same, and writes the answer to the job's summary.
branding:
  icon: activity
  color: yellow

inputs:
  command:
    description: The command to time. Give this, `call` or `suite`, unless the project remembers its benchmarks.
  call:
    description: The function to time, as in `pkg.mod:fn`.
  make-input:
    description: With `call`, the function that makes its input from a seed, as in `bench/inputs.py:make`.
  suite:
    description: The benchmark suite to time, as in `pytest benchmarks`.
  name:
    description: One of the benchmarks that the project remembers. By default it is all of them.
  against:
    description: >-
      For a scheduled, manual or push run: the tag or commit to compare the checkout with. `latest-tag` is the newest
      tag before it.
  build:
    description: The command that builds the project. By default it is found from the project's files.
  check:
    description: The command that runs the tests. By default it is found from the project's files.
  python:
    description: The Python interpreter that has the project's packages. By default it is that of `.venv`, or else `python3`.
  benchmark:
    description: Globs, one on each line, for the files that both sides take from the base.
  path:
    description: The project's folder in the repository.
    default: .
  max-slowdown:
    description: Pass only if the change is proved to be slower by no more than this share. `auto` is the project's gate, or else 2%.
    default: auto
  allow-undecided:
    description: Give `true` to pass even when the time has run out before the gate was decided.
    default: "false"
  allow-changed-output:
    description: Give `true` to only report a changed output.
    default: "false"
  accept:
    description: Differences in behaviour that are meant, one on each line, by a witness's name or a function's.
  time:
    description: Measure for this long at most.
    default: 5m
  flags:
    description: >-
      Any other flags of `waggle prove`, as in `--tolerance 1e-9 --env 'MODE=a b'`. Quotes group words, and nothing is
      expanded or run. A flag that takes one value overrides the input of the same name.

outputs:
  outcome:
    description: One of `faster`, `slower`, `same`, `cannot_tell` and `invalid`; for memory, `smaller` and `larger`.
    value: ${{ steps.prove.outputs.outcome }}
  gate:
    description: One of `passed`, `failed` and `undecided`. It is empty if the change is invalid, or there is no gate.
    value: ${{ steps.prove.outputs.gate }}
  json:
    description: The path of a file with the whole answer.
    value: ${{ steps.prove.outputs.json }}

runs:
  using: composite
  steps:
    - name: Look for a Python for Waggle
      id: look
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/install.sh" look'
    - name: Fetch one
      id: spare
      if: steps.look.outputs.python == ''
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install Waggle
      id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/install.sh"'
      env:
        SPARE_PYTHON: ${{ steps.spare.outputs.python-path }}
    - name: Allow the sandbox's namespaces
      if: runner.environment == 'github-hosted'
      shell: bash
      run: |
        sudo -n sysctl --ignore --write kernel.apparmor_restrict_unprivileged_userns=0 2>/dev/null ||
          echo "The runner's settings stay as they are. If they forbid namespaces, the sandbox is Landlock."
    - name: Prove
      id: prove
      shell: bash
      run: '"$GITHUB_ACTION_PATH/action/prove.sh" "$RUNNER_TEMP"/waggle-venv/bin/{waggle,python}'
      env:
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_CALL: ${{ inputs.call }}
        INPUT_MAKE_INPUT: ${{ inputs.make-input }}
        INPUT_SUITE: ${{ inputs.suite }}
        INPUT_NAME: ${{ inputs.name }}
        INPUT_AGAINST: ${{ inputs.against }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_CHECK: ${{ inputs.check }}
        INPUT_BENCHMARK: ${{ inputs.benchmark }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_PATH: ${{ inputs.path }}
        INPUT_MAX_SLOWDOWN: ${{ inputs.max-slowdown }}
        INPUT_ALLOW_CHANGED_OUTPUT: ${{ inputs.allow-changed-output }}
        INPUT_ALLOW_UNDECIDED: ${{ inputs.allow-undecided }}
        INPUT_TIME: ${{ inputs.time }}
        INPUT_FLAGS: ${{ inputs.flags }}
        LIBRARIES: ${{ steps.install.outputs.libraries }}
