apiVersion: chainsaw.kyverno.io/v1alpha2
kind: Configuration
metadata:
  name: spark-kueue
spec:
  # The suites share the examples' names and queue, so they run one at a time.
  execution:
    parallel: 1
  # Ceilings for a crowded machine. Nothing waits this long when all is well.
  timeouts: {apply: 1m, assert: 5m, cleanup: 3m, delete: 3m, error: 3m, exec: 3m}
  error:
    catch:
      - script:
          content: |
            kubectl -n $NAMESPACE get sparkapplications,sparkclusters,workloads,pods --output=wide
            kubectl -n $NAMESPACE get sparkapplications,sparkclusters \
              --output='jsonpath={range .items[*]}{.metadata.name} {.status}{"\n"}{end}'
            kubectl -n $NAMESPACE events | tail -n 30
            kubectl -n $NAMESPACE logs --selector=spark-role=driver --tail=30 --prefix
            kubectl -n $OPERATOR_NAMESPACE logs deployment/spark-kubernetes-operator --tail=30
