name: checks

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: checks-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    container:
      image: mambaorg/micromamba:2.3.2-debian12
      options: --user root
    timeout-minutes: 45
    permissions:
      contents: read
    steps:
      - name: Install git
        run: apt-get update && apt-get install -y git
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Lint, test and try the wheel
        run: .ci/run
