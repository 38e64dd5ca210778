# Reusable: plan the cells, run each on its runner, and give one verdict to require.
# Every job here may run a pull request's code, so none holds a token that can write.
name: matrix

on:
  workflow_call:
    inputs:
      package:
        description: What pip installs to get blasmatrix, such as git+https://...@COMMIT.
        type: string
        required: true
      matrix:
        description: The matrix file.
        type: string
        default: matrix.yaml
      offline:
        description: Labels of runners that are down. Their cells are reported missing at once.
        type: string
        default: ""
      forks-need-approval:
        description: >-
          Set it once the repository requires approval for all external contributors.
          Until then, a fork's cells for self-hosted runners are not started.
        type: boolean
        default: false

permissions: {}

defaults:
  run:
    shell: bash

env:
  PACKAGE: ${{ inputs.package }}

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - &checkout
        uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          # A pull request is checked out as a merge, whose first parent is its base.
          fetch-depth: 2
          persist-credentials: false
      - &python
        if: runner.environment != 'self-hosted'
        uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - &install
        name: Install blasmatrix
        # A runner that cannot reach a package index names its own environment in BLASMATRIX_VENV.
        run: |
          if [ -z "${BLASMATRIX_VENV:-}" ]; then
            BLASMATRIX_VENV="$RUNNER_TEMP/venv"
            python3 -m venv "$BLASMATRIX_VENV"
            "$BLASMATRIX_VENV/bin/pip" install --quiet "$PACKAGE"
            "$BLASMATRIX_VENV/bin/pip" install --quiet "blasmatrix[${EXTRAS:-}]"
          fi
          echo "$BLASMATRIX_VENV/bin" >> "$GITHUB_PATH"
      - name: Plan the cells
        id: plan
        env:
          FILE: ${{ inputs.matrix }}
          OFFLINE: ${{ inputs.offline }}
          HELD: >-
            ${{ github.event_name == 'pull_request' && !inputs.forks-need-approval
            && github.event.pull_request.head.repo.full_name != github.repository }}
        run: |
          options=(--file "$FILE" --plan "$RUNNER_TEMP/plan.json")
          case "$GITHUB_EVENT_NAME" in
            pull_request) options+=(--base "$(git rev-parse HEAD^1)") ;;
            schedule) options+=(--event nightly) ;;
          esac
          if [ "$HELD" = true ]; then
            echo "::notice::Self-hosted cells do not run for forks until forks-need-approval is set."
            OFFLINE="$OFFLINE self-hosted"
          fi
          matrix=$(blasmatrix matrix --github --offline "$OFFLINE" "${options[@]}")
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: blasmatrix-plan-${{ github.run_attempt }}
          path: ${{ runner.temp }}/plan.json
          if-no-files-found: error

  cell:
    name: ${{ matrix.name }}
    needs: plan
    if: contains(needs.plan.outputs.matrix, '"name"')
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.timeout_minutes }}
    continue-on-error: ${{ !matrix.required }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    env:
      EXTRAS: ${{ matrix.extras }}
    steps:
      - *checkout
      - *python
      - *install
      - name: Prepare the runner
        if: matrix.setup != ''
        env:
          SETUP: ${{ matrix.setup }}
        run: bash -ec "$SETUP"
      - name: Run the cell
        env:
          COMMAND: ${{ matrix.command }}
        # With exec, a cancellation reaches blasmatrix, which then writes what it has.
        run: eval "exec blasmatrix $COMMAND --out \"\$RUNNER_TEMP/results\""
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: blasmatrix-cell-${{ matrix.name }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/results
          if-no-files-found: error

  verdict:
    name: verdict
    needs: [plan, cell]
    # A skipped job would count as a success.
    if: always()
    runs-on: ubuntu-latest
    timeout-minutes: 20
    permissions:
      actions: read # to download the cells' results and the baseline
      contents: read
    steps:
      - *checkout
      - *python
      - *install
      - name: Collect the results
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: blasmatrix collect --out "$RUNNER_TEMP/run"
      - name: Judge them
        working-directory: ${{ runner.temp }}/run
        run: |
          options=(--matrix plan.json --history history.jsonl --out report)
          if [ -d baseline ]; then options+=(--baseline baseline); fi
          blasmatrix report results "${options[@]}" || status=$?
          cp history.jsonl report/
          cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
          exit "${status:-0}"
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: blasmatrix-report-${{ github.run_attempt }}
          path: ${{ runner.temp }}/run/report
