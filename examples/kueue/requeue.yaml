# This job's executor fits on no node, so Kueue evicts the job after `waitForPodsReady.timeout`. Kueue waits longer
# before each new try, and deactivates the job after `backoffLimitCount` tries. Both are set in
# settings/kueue-configuration.yaml.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: requeue
  labels:
    kueue.x-k8s.io/queue-name: spark
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "1"
    spark.kubernetes.executor.node.selector.example.com/pool: nowhere
