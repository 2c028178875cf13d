# The folder /shared of every node. Its storage class must allow ReadWriteMany, as NFS does.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: huddle-shared
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
