# This job uses dynamic allocation but never waits to grow, because it holds quota for all three executors from the
# start.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: reserve-maximum
  labels:
    kueue.x-k8s.io/queue-name: spark
  annotations:
    spark.operator/kueue-reserve-max-executors: "true"
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  driverArgs: ["1000"]
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.dynamicAllocation.enabled: "true"
    spark.dynamicAllocation.minExecutors: "1"
    spark.dynamicAllocation.maxExecutors: "3"
