# A Spark Connect server, in place of Kubeflow's kind SparkConnect. Clients reach it at
# sc://connect-driver-15002:15002. It needs Kubeflow's API to be served (docs/kubeflow.md).
# It has no token and never ends. For a server with a token and an idle watch, see docs/spark-connect.md.
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata:
  name: connect
spec:
  type: Scala
  sparkVersion: 4.2.0
  image: apache/spark:4.2.0-scala
  mainClass: org.apache.spark.sql.connect.service.SparkConnectServer
  driver:
    serviceAccount: spark
  dynamicAllocation:
    enabled: true
    maxExecutors: 3
  restartPolicy:
    type: Always
  driverIngressOptions:
    - servicePort: 15002
      servicePortName: spark-connect
