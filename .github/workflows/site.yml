# Publishes the docs and the playground. In the repository's settings, the source of Pages must be "GitHub Actions".
name: Site
on:
  push:
    branches: [main]
  workflow_dispatch:

concurrency: site

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: make site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: build/site/html

  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
