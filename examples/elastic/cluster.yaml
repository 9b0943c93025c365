# The master and one worker are admitted together, and each further worker waits for quota of its own. An autoscaler
# adds and removes workers by their CPU use. If your cluster has no pod metrics, scale by hand:
#   kubectl scale statefulset elastic-cluster-worker --replicas=3
apiVersion: spark.apache.org/v1
kind: SparkCluster
metadata:
  name: elastic-cluster
  labels:
    kueue.x-k8s.io/queue-name: spark
spec:
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
  clusterTolerations:
    instanceConfig: {initWorkers: 1, minWorkers: 1, maxWorkers: 4}
  workerSpec:
    statefulSetSpec:
      template:
        spec:
          containers:
            - name: worker
              env:
                - {name: SPARK_WORKER_CORES, value: "1"}
                - {name: SPARK_WORKER_MEMORY, value: 1g}
              resources:
                requests: {cpu: "1", memory: 2Gi}
                limits: {memory: 2Gi}
