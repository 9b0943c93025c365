# Stands in for shared storage, with the folder that shelf.yaml prepares.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: spark-events
spec:
  accessModes: [ReadWriteMany]
  capacity: {storage: 20Gi}
  claimRef: {name: spark-events, namespace: ($namespace)}
  hostPath: {path: /run/spark-kueue-shelf/events}
