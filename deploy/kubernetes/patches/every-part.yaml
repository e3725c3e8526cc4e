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
          envFrom:
            - configMapRef: { name: settings }
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: { name: passwords, key: REDIS_PASSWORD }
            - name: BROKER_PASSWORD
              valueFrom:
                secretKeyRef: { name: passwords, key: BROKER_PASSWORD }
            - name: LOOKALIKE_REDIS_URL
              value: redis://:$(REDIS_PASSWORD)@redis:6379/0
            - name: LOOKALIKE_BROKER_URL
              value: redis://:$(BROKER_PASSWORD)@broker:6379/0
            - name: LOOKALIKE_S3_ACCESS_KEY
              valueFrom:
                secretKeyRef: { name: passwords, key: S3_ACCESS_KEY }
            - name: LOOKALIKE_S3_SECRET_KEY
              valueFrom:
                secretKeyRef: { name: passwords, key: S3_SECRET_KEY }
          volumeMounts:
            - { name: home, mountPath: /var/lib/lookalike }
      volumes:
        - name: home
          emptyDir: { sizeLimit: 30Gi }
