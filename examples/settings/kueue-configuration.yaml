# Optional settings for Kueue's configuration file. Do not apply this file with kubectl. When you follow "Set up Kueue"
# in docs/install.md, copy the settings that you want into kueue.yaml. Kueue's default file has neither of these keys.

# Kueue evicts a job whose pods do not start, or do not come back. Unless this is set, it does so after 30 minutes
# and requeues the job without limit.
waitForPodsReady:
  timeout: 5m
  recoveryTimeout: 3m
  requeuingStrategy: {backoffBaseSeconds: 60, backoffLimitCount: 3}
# Set this only on a MultiKueue manager. Install this operator first, since Kueue needs its CRDs.
multiKueue:
  externalFrameworks:
    - name: SparkApplication.v1.spark.apache.org
    - name: SparkCluster.v1.spark.apache.org
