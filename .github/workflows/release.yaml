# Publishes the image and the chart to this repository's container registry when a tag such as v1.2.3 is pushed.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/test.yaml

  publish:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: read
      packages: write
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - name: Package the chart, with the published image as its default
        id: chart
        run: |
          version=${GITHUB_REF_NAME#v}
          if ! grep --quiet --line-regexp --fixed-strings "version = \"$version\"" pyproject.toml; then
            echo "The tag $GITHUB_REF_NAME does not match the version in pyproject.toml." >&2
            exit 1
          fi
          repository=$REGISTRY/${GITHUB_REPOSITORY,,}  # An image's name must be in lower case.
          sed --in-place "s|^  repository: .*|  repository: $repository|" deploy/chart/values.yaml
          helm package deploy/chart --version "$version" --app-version "$version" --destination dist
          printf 'VERSION=%s\nREPOSITORY=%s\n' "$version" "$repository" >> "$GITHUB_ENV"
      - name: Build the image
        run: |
          docker build --tag "$REPOSITORY:$VERSION" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
      - name: Push the image, then the chart
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          docker push "$REPOSITORY:$VERSION"
          helm push "dist/spark-kueue-$VERSION.tgz" "oci://$REPOSITORY/charts"
