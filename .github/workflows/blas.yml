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
      package: .
      offline: ${{ vars.OFFLINE_RUNNERS }}
      forks-need-approval: ${{ vars.FORKS_NEED_APPROVAL == 'true' }}
