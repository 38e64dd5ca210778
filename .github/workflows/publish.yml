# Reusable, from a workflow_run workflow: keep the deadline, then post the comment and check run.
# It can write, so it runs no pull request's code and renders the report again from the results.
name: publish

on:
  workflow_call:
    inputs:
      package:
        description: What pip installs to get blasmatrix. A path is read on the default branch.
        type: string
        required: true
      deadline-minutes:
        description: How long a run may stand still, waiting for a runner, before it is cancelled.
        type: number
        default: 30
    outputs:
      site:
        description: Whether a page of the default branch is ready for actions/deploy-pages.
        value: ${{ jobs.publish.outputs.site }}

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  publish:
    name: publish
    runs-on: ubuntu-latest
    permissions:
      actions: write # to cancel a run whose runner is offline
      checks: write # the check run
      contents: read
      pull-requests: write # the comment
    outputs:
      site: ${{ steps.site.outcome == 'success' }}
    env:
      AUTHOR: github-actions[bot]
    steps:
      # On workflow_run this is the default branch.
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.12"
      - name: Install blasmatrix
        env:
          PACKAGE: ${{ inputs.package }}
        run: python -m pip install --quiet "${PACKAGE:?the input package is empty}"
      - name: Wait for the verdict, and collect the results
        env:
          GITHUB_TOKEN: ${{ github.token }}
          DEADLINE: ${{ inputs.deadline-minutes }}
        run: |
          exec 2> >(tee "$RUNNER_TEMP/errors.log" >&2)
          blasmatrix collect --deadline "$DEADLINE" --out "$RUNNER_TEMP/run"
      - name: Render the report
        working-directory: ${{ runner.temp }}/run
        run: |
          exec 2> >(tee "$RUNNER_TEMP/errors.log" >&2)
          options=(--matrix plan.json --history history.jsonl --out report)
          if [ -d baseline ]; then options+=(--baseline baseline); fi
          blasmatrix report results "${options[@]}" || [ $? = 1 ]
          cp report/index.html "blasmatrix-page-$GITHUB_RUN_ATTEMPT.html"
      # Unzipped, it opens in the browser. The artifact takes the file's name.
      - id: page
        continue-on-error: true
        uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          path: ${{ runner.temp }}/run/blasmatrix-page-${{ github.run_attempt }}.html
          archive: false
          if-no-files-found: error
      - name: Publish
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PAGE: ${{ steps.page.outputs.artifact-url }}
        run: blasmatrix publish "$RUNNER_TEMP/run/report" --page "$PAGE" --author "$AUTHOR"
      - name: Replace the old comment with the cause of the failure
        if: failure()
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: blasmatrix publish --failed "$RUNNER_TEMP/errors.log" --author "$AUTHOR"
      - id: site
        if: >-
          github.event.workflow_run.event == 'push'
          && github.event.workflow_run.head_sha == github.sha
        uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          path: ${{ runner.temp }}/run/report
      - name: Keep the deadline for optional jobs
        env:
          GITHUB_TOKEN: ${{ github.token }}
          DEADLINE: ${{ inputs.deadline-minutes }}
        run: blasmatrix cancel --deadline "$DEADLINE"
