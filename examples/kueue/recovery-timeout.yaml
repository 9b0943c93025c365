# This job counts as ready with two of its three executors. If it has fewer, Kueue evicts it unless they are back
# within `waitForPodsReady.recoveryTimeout`, which is set in settings/kueue-configuration.yaml.
apiVersion: spark.apache.org/v1
kind: SparkApplication
metadata:
  name: recovery-timeout
  labels:
    kueue.x-k8s.io/queue-name: spark
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  driverArgs: ["10000"]
  runtimeVersions:
    sparkVersion: "4.2.0"
  sparkConf:
    spark.kubernetes.container.image: "apache/spark:{{SPARK_VERSION}}"
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
    spark.executor.instances: "3"
  applicationTolerations:
    instanceConfig: {initExecutors: 2, minExecutors: 2, maxExecutors: 3}
