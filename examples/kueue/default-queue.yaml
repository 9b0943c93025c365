# This job names no queue, so the operator puts it in the LocalQueue named `default`. It needs queues/default.yaml.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: default-queue
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "1"
