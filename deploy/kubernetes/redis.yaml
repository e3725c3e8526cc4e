# Redis reads its settings from standard input, which keeps the password off the command line.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
spec:
  serviceName: redis
  selector:
    matchLabels: { app: redis }
  template:
    metadata:
      labels: { app: redis }
    spec:
      containers:
        - name: main
          image: redis:8.8
          workingDir: /data
          command:
            - sh
            - -c
            - |
              exec redis-server - <<END
              requirepass $REDISCLI_AUTH
              maxmemory 4gb
              maxmemory-policy noeviction
              appendonly yes
              appendfsync always
              save ""
              END
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: passwords, key: REDIS_PASSWORD }
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 2
            timeoutSeconds: 5
          # Its port is open while it replays its log, which can take minutes.
          livenessProbe:
            tcpSocket: { port: 6379 }
          # Twice `maxmemory`: work in hand may pass it, and a rewrite of the log forks.
          resources:
            requests: { cpu: 500m, memory: 4Gi }
            limits: { cpu: "2", memory: 8Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: { app: redis }
  ports:
    - port: 6379
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: broker
spec:
  # Two at once would each hold half of the queues.
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: broker }
  template:
    metadata:
      labels: { app: broker }
    spec:
      containers:
        - name: main
          image: redis:8.8
          command:
            - sh
            - -c
            - |
              exec redis-server - <<END
              requirepass $REDISCLI_AUTH
              save ""
              END
          env:
            - name: REDISCLI_AUTH
              valueFrom:
                secretKeyRef: { name: passwords, key: BROKER_PASSWORD }
          readinessProbe:
            exec:
              command: [sh, -c, redis-cli ping | grep -q PONG]
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            tcpSocket: { port: 6379 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { cpu: "1", memory: 1Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: broker
spec:
  selector: { app: broker }
  ports:
    - port: 6379
