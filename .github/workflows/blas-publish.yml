name: blas-publish

# The only way to comment on a fork's pull request. Nothing here checks out or runs its code.
on: # zizmor: ignore[dangerous-triggers]
  workflow_run:
    workflows: [blas]
    types: [in_progress, completed]

permissions: {}

# The job that waits for a run gives way to the one that its completion starts.
concurrency:
  group: blas-publish-${{ github.event.workflow_run.id }}
  cancel-in-progress: true

jobs:
  blasmatrix:
    if: github.event.workflow_run.conclusion != 'action_required'
    # actionlint and act do not read the newer $/ form.
    uses: ./.github/workflows/publish.yml # zizmor: ignore[self-repository]
    permissions:
      actions: write # to cancel a run whose runner is offline
      checks: write # the check run
      contents: read
      pull-requests: write # the comment
    with:
      package: .

  pages:
    name: pages
    needs: blasmatrix
    if: needs.blasmatrix.outputs.site == 'true' && vars.PUBLISH_PAGES == 'true'
    runs-on: ubuntu-latest
    permissions:
      id-token: write # Pages checks where a deployment comes from
      pages: write # the report page of the default branch
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@cd2ce8fcbc39b97be8ca5fce6e763baed58fa128 # v5.0.0
