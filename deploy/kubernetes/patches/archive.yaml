# An archive to index in place. The workers read its files, and the gateway serves its downloads.
# `archive` is a PersistentVolumeClaim of yours, say on NFS, that user 10001 can read on every node.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - { name: LOOKALIKE_SOURCE_ROOTS, value: /archive }
          volumeMounts:
            - { name: archive, mountPath: /archive, readOnly: true }
      volumes:
        - name: archive
          persistentVolumeClaim: { claimName: archive, readOnly: true }
