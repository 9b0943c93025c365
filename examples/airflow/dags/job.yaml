apiVersion: spark.apache.org/v1
kind: SparkApplication
spec:
  mainClass: org.apache.spark.examples.SparkPi
  jars: local:///opt/spark/examples/jars/spark-examples.jar
  runtimeVersions: {sparkVersion: 4.2.0}
  sparkConf:
    spark.app.name: "{{ task.task_id }} of {{ run_id }}"
    spark.executor.instances: "{{ params.executors }}"
    spark.kubernetes.container.image: apache/spark:{{SPARK_VERSION}}-scala
    spark.kubernetes.authenticate.driver.serviceAccountName: spark
