# The gateway and the workers.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: main
          # The later source wins.
          envFrom:
            - secretRef: { name: servers }
            - configMapRef: { name: settings }
          volumeMounts:
            - { name: home, mountPath: /var/lib/lookalike }
      volumes:
        # A full emptyDir gets its pod evicted. This only refuses writes, which every part survives.
        - name: home
          ephemeral:
            volumeClaimTemplate:
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests: { storage: 30Gi }
