name: Leaderboard

on:
  pull_request:
    paths: ["submissions/**"]
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: leaderboard-${{ github.ref }}
  cancel-in-progress: true

jobs:
  verify:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      # A pull request is verified by the code that it would be merged into. Only its submissions are read.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha || github.sha }}
          persist-credentials: false
      - uses: actions/checkout@v4
        with:
          path: proposed
          sparse-checkout: |
            submissions
            leaderboard
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install .

      - uses: actions/cache@v4
        with:
          path: labels/exdark
          key: exdark-labels-1
      - name: Fetch ExDark's labels
        run: lowbench data fetch exdark --labels-only --accept-terms --out labels/exdark
      - name: Fetch BDD100K's labels
        if: vars.BDD100K_LABELS_URL != ''
        env:
          URL: ${{ vars.BDD100K_LABELS_URL }}
        run: |
          curl --fail --location --create-dirs --output labels/bdd100k/labels.zip "$URL"
          lowbench data add bdd100k labels/bdd100k

      - name: Check what a pull request brings beside its predictions
        if: github.event_name == 'pull_request'
        run: |
          lowbench verify --check proposed/submissions
          lowbench leaderboard --submissions proposed/submissions --out expected
          diff --recursive --brief expected proposed/leaderboard
          for scores in proposed/submissions/*/scores.json; do
            if grep --quiet '"reproduced"' "$scores" && ! cmp --silent "$scores" "${scores#proposed/}"; then
              echo "$scores: only a maintainer's rerun makes an entry reproduced" && exit 1
            fi
          done
      - name: Score every submission again
        run: lowbench verify proposed/submissions
      - name: Build the site
        run: lowbench leaderboard --submissions proposed/submissions --out site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  publish:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    needs: verify
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
