# This job is elastic without dynamic allocation. It starts when there is quota for `minExecutors`, and gets the rest
# of its eight executors as quota becomes free.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: fixed-size
  labels:
    kueue.x-k8s.io/queue-name: spark
  annotations:
    kueue.x-k8s.io/elastic-job: "true"
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  driverArgs: ["10000"]
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "8"
  applicationTolerations:
    instanceConfig: {initExecutors: 1, minExecutors: 1, maxExecutors: 8}
