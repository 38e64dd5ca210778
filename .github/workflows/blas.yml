name: blas

on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  schedule:
    - cron: "17 2 * * *"

permissions: {}

concurrency:
  group: blas-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  blasmatrix:
    # actionlint and act do not read the newer $/ form.
    uses: ./.github/workflows/matrix.yml # zizmor: ignore[self-repository]
    permissions:
      actions: read # to download the cells' results and the baseline
      contents: read
    with:
      # A fork's run sees no repository variables, so these values are written out.
      package: .
      # The labels of runners that are down. Their cells are reported missing at once.
      offline: ""
      # Before you register a runner, require approval for all external contributors.
      forks-need-approval: true
