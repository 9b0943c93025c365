# Every application in the namespace writes its event log to the volume of server.yaml. If the namespace has
# defaults already, add these properties to them instead.
apiVersion: spark.operator/v1alpha1
kind: SparkDefaults
metadata:
  name: default
spec:
  sparkConf:
    spark.eventLog.enabled: true
    spark.eventLog.dir: file:///spark-events
    spark.kubernetes.driver.volumes.persistentVolumeClaim.events.options.claimName: spark-events
    spark.kubernetes.driver.volumes.persistentVolumeClaim.events.mount.path: /spark-events
