# A diff on each pull request, a deploy to dev on each merge, and a promotion by hand.
#
# It expects Falsework among the repository's npm dependencies, and a runner that reaches Temporal and the clusters.
# Give each GitHub environment a KUBECONFIG secret. That of `review` is handed to the code of pull requests, so it
# should not be able to write.
name: Falsework

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      release:
        description: The release to promote
        required: true
      environment:
        description: Where to
        type: choice
        options: [staging, production]

permissions:
  contents: read

env:
  TEMPORAL_ADDRESS: ${{ vars.TEMPORAL_ADDRESS }}
  KUBECONFIG: /tmp/kubeconfig

jobs:
  diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    environment: review
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0 }
      - run: npm ci && printenv CONTENT >"$KUBECONFIG"
        env: { CONTENT: '${{ secrets.KUBECONFIG }}' }
      - run: npx falsework diff --all --env production -o markdown >"$RUNNER_TEMP/diff.md"
      # A diff that would be refused fails its step, and is worth a comment all the more.
      - if: ${{ !cancelled() }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/diff.md" --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

  # It needs no concurrency group: of jobs that deploy at once, the newest commit wins.
  dev:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: dev
    steps:
      - uses: actions/checkout@v4
        with: { fetch-depth: 0, submodules: recursive }
      - run: npm ci && printenv CONTENT >"$KUBECONFIG"
        env: { CONTENT: '${{ secrets.KUBECONFIG }}' }
      - run: npx falsework deploy --all --env dev
        env: { TEMPORAL_API_KEY: '${{ secrets.TEMPORAL_API_KEY }}' }

  promote:
    if: github.event_name == 'workflow_dispatch'
    runs-on: ubuntu-latest
    environment: ${{ inputs.environment }}
    steps:
      # A promotion reads its source from the commit that was tested.
      - uses: actions/checkout@v4
        with: { fetch-depth: 0, submodules: recursive }
      - run: npm ci && printenv CONTENT >"$KUBECONFIG"
        env: { CONTENT: '${{ secrets.KUBECONFIG }}' }
      - run: npx falsework promote --env "$ENVIRONMENT" --note "Asked for by $GITHUB_ACTOR" -- "$RELEASE"
        env:
          TEMPORAL_API_KEY: ${{ secrets.TEMPORAL_API_KEY }}
          ENVIRONMENT: ${{ inputs.environment }}
          RELEASE: ${{ inputs.release }}
