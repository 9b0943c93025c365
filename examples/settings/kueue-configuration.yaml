# Optional settings for Kueue, not for kubectl. In "Set up Kueue" of docs/install.md, add the ones that you want to
# kueue.yaml before it is applied. Kueue's stock file has neither key.

# Kueue evicts a job whose pods do not start, or do not come back. Unless this is set, it does so after 30 minutes
# and requeues the job without limit.
waitForPodsReady:
  timeout: 5m
  recoveryTimeout: 3m
  requeuingStrategy: {backoffBaseSeconds: 60, backoffLimitCount: 3}
# Only on a MultiKueue manager. Install this operator first, since Kueue needs its CRDs.
multiKueue:
  externalFrameworks:
    - name: SparkApplication.v1.spark.apache.org
    - name: SparkCluster.v1.spark.apache.org
