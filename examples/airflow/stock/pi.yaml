# The job that spark_dags.py submits. Airflow adds a random suffix to its name.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: airflow-pi
  labels:
    kueue.x-k8s.io/queue-name: spark
spec:
  type: Scala
  sparkVersion: 4.2.0
  image: apache/spark:4.2.0-scala
  mainClass: org.apache.spark.examples.SparkPi
  mainApplicationFile: local:///opt/spark/examples/jars/spark-examples.jar
  arguments: ["10"]
  driver:
    serviceAccount: spark
  executor:
    instances: 1
