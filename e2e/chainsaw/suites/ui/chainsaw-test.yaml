apiVersion: chainsaw.kyverno.io/v1alpha1
kind: Test
metadata:
  name: ui
spec:
  description: The command `ui` serves a running job's own UI, and then leads to the example's history server.
  steps:
    - name: has a history server
      try:
        - apply: {file: ../../fixtures/shelf.yaml}
        - script:
            content: kubectl -n $NAMESPACE wait pod/shelf --for=condition=Ready --timeout=170s
        - apply: {file: volume.yaml}
        - apply: {file: ../../../../examples/history-server/*.yaml}
        - script:
            content: |
              helm upgrade spark ../../../../deploy/chart --namespace "$OPERATOR_NAMESPACE" --wait \
                --reset-then-reuse-values --values ../../../../examples/settings/history-server.yaml
      cleanup:
        - script:
            content: |
              helm upgrade spark ../../../../deploy/chart --namespace "$OPERATOR_NAMESPACE" --wait \
                --reset-then-reuse-values --set historyServer.url=
    - name: serves the UI until the job ends
      try:
        - script: {content: ./running.sh}
      cleanup:
        - script: {content: spark-kueue delete -n $NAMESPACE watched --ignore-not-found}
    - name: leads to the ended job's page
      try:
        - script: {content: ./ended.sh}
