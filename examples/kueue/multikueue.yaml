# Submit this job to a MultiKueue manager cluster. It runs on a worker cluster, and its status shows on the manager.
# It needs queues/multikueue.yaml.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: multikueue
  labels:
    kueue.x-k8s.io/queue-name: remote
spec:
  # Optional: the operator sets it when the queue uses MultiKueue.
  managedBy: kueue.x-k8s.io/multikueue
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "1"
