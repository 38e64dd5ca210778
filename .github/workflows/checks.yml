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
    name: ${{ matrix.session }} (${{ matrix.python }})
    runs-on: ubuntu-latest
    timeout-minutes: 45
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        include:
          - {session: lint, python: "3.11"}
          - {session: tests, python: "3.11"}
          - {session: tests, python: "3.13"}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - name: Install what the tests run against
        if: matrix.session == 'tests'
        run: |
          sudo apt-get update
          sudo apt-get install -y libgtest-dev libblas-dev libblas64-dev libblas-test \
            libblis-serial-dev libclblast-dev pocl-opencl-icd
          tools="$RUNNER_TEMP/tools"
          "$CONDA/bin/conda" create -qy -p "$tools" --override-channels -c conda-forge act actionlint
          mkdir "$tools/path" && ln -s "$tools"/bin/{act,actionlint} "$tools/path"
          echo "$tools/path" >> "$GITHUB_PATH"
          npm pack --pack-destination "$tools" @octokit/openapi@24.0.0
          tar -C "$tools" -xf "$tools"/octokit-openapi-*.tgz package/generated/api.github.com.json
          echo "GITHUB_OPENAPI=$tools/package/generated/api.github.com.json" >> "$GITHUB_ENV"
      - name: Run the session
        env:
          SESSION: ${{ matrix.session }}
        run: |
          python -m pip install nox
          nox -s "$SESSION"
