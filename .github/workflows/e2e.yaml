name: e2e

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    env:
      KUEUE_VERSION: v0.19.2
      SPARK_IMAGES: apache/spark:4.2.0 apache/spark:3.5.10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with:
          version: v0.31.0
          node_image: kindest/node:v1.34.3
          cluster_name: spark-kueue
          config: e2e/kind.yaml
      - name: Install Kueue
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh release download "$KUEUE_VERSION" --repo kubernetes-sigs/kueue --pattern manifests.yaml --output - |
            kubectl apply --server-side --filename -
          kubectl --namespace kueue-system rollout status deployment/kueue-controller-manager --timeout 5m
      - name: Fetch Spark's images
        run: |
          for node in $(kind get nodes --name spark-kueue | grep worker); do
            for image in $SPARK_IMAGES; do
              docker exec "$node" crictl pull "$image"
            done
          done
      - name: Install the operator and set up Kueue, by the manual
        env:
          REPOSITORY: spark-kueue
        run: |
          image="$REPOSITORY:$(helm show chart deploy/chart | sed -n 's/^appVersion: //p')"
          docker build --tag "$image" .
          kind load docker-image --name spark-kueue "$image"
          python -m e2e.node.manual | sh -eux
      - name: Run the suites
        run: make e2e E2E=--existing
