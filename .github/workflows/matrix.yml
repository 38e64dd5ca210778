# Reusable: plan the cells, run them on their runners, and give one verdict to require.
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
          Write the value itself: a fork's run sees no repository variables.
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
      required: ${{ steps.plan.outputs.required }}
      optional: ${{ steps.plan.outputs.optional }}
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
            "$BLASMATRIX_VENV/bin/pip" install --quiet "${PACKAGE:?the input package is empty}"
            for extra in ${EXTRAS//,/ }; do
              "$BLASMATRIX_VENV/bin/pip" install --quiet "blasmatrix[$extra]" ||
                echo "::warning::The extra $extra did not install, so its cells cannot run."
            done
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
          mkdir "$RUNNER_TEMP/plan"
          exec 2> >(tee "$RUNNER_TEMP/plan/plan.log" >&2)
          options=(--file "$FILE" --plan "$RUNNER_TEMP/plan/plan.json" --outputs "$GITHUB_OUTPUT")
          case "$GITHUB_EVENT_NAME" in
            pull_request) options+=(--base "$(git rev-parse HEAD^1)") ;;
            schedule) options+=(--event nightly) ;;
          esac
          if [ "$HELD" = true ]; then
            echo "::notice::Self-hosted cells run for forks only with forks-need-approval: true." \
              "A fork's run cannot read that from a repository variable."
            OFFLINE="$OFFLINE self-hosted"
          fi
          blasmatrix matrix --offline "$OFFLINE" "${options[@]}"
      - if: always()
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: blasmatrix-plan-${{ github.run_attempt }}
          path: ${{ runner.temp }}/plan
          if-no-files-found: error

  required:
    name: ${{ matrix.title }}
    needs: plan
    if: contains(needs.plan.outputs.required, '"name"')
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.timeout_minutes }}
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.required) }}
    env:
      EXTRAS: ${{ matrix.extras }}
    steps: &cells
      - *checkout
      - *python
      - *install
      - name: Prepare the runner
        if: matrix.setup != ''
        # The cells that lack something then say so, and the others still run.
        continue-on-error: true
        env:
          SETUP: ${{ matrix.setup }}
        run: bash -ec "$SETUP"
      - name: Run the cells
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

  # The jobs with no required cell. The verdict does not wait for them.
  optional:
    name: ${{ matrix.title }}
    needs: plan
    if: contains(needs.plan.outputs.optional, '"name"')
    runs-on: ${{ matrix.runner }}
    timeout-minutes: ${{ matrix.timeout_minutes }}
    continue-on-error: true
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.optional) }}
    env:
      EXTRAS: ${{ matrix.extras }}
    steps: *cells

  verdict:
    name: verdict
    needs: [plan, required]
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
      # This spends none of the repository's API requests. collect fetches whatever it misses.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true
        with:
          pattern: blasmatrix-{plan,cell}-*
          path: ${{ runner.temp }}/fetched
          merge-multiple: true
          skip-decompress: true
      - name: Collect the results
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: blasmatrix collect --fetched "$RUNNER_TEMP/fetched" --out "$RUNNER_TEMP/run"
      # The publish job then needs one download for the whole run.
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        continue-on-error: true
        with:
          name: blasmatrix-collected-${{ github.run_attempt }}
          path: ${{ runner.temp }}/run/*/*.zip
          retention-days: 7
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
