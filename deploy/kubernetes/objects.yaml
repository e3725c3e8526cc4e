# SeaweedFS on one volume. With an S3 service at hand, leave this file out and name that instead.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: objects
spec:
  serviceName: objects
  selector:
    matchLabels: { app: objects }
  template:
    metadata:
      labels: { app: objects }
    spec:
      containers:
        - name: main
          image: chrislusf/seaweedfs:4.47
          workingDir: /data
          command: [sh, -c]
          # Its master, volume and filer ports ask for no password, so they stay on loopback.
          args:
            - |
              # Every write is synced: the objects' bytes by a rule, and their names by a file attribute.
              mkdir -p filerldb2 && chattr -R +S filerldb2 || echo "Names are not synced on this disk."
              until echo "fs.configure -locationPrefix=/buckets/ -fsync -apply" |
                weed shell -master=127.0.0.1:9333 2>/dev/null | grep -q '"fsync": *true'; do sleep 1; done &
              exec weed -logtostderr=true server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 \
                -master.telemetry=false -master.volumeSizeLimitMB=256 \
                -volume.max=0 -volume.preStopSeconds=0 \
                -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -s3.port.lance=0
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom:
                secretKeyRef: { name: passwords, key: S3_ACCESS_KEY }
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom:
                secretKeyRef: { name: passwords, key: S3_SECRET_KEY }
          startupProbe:
            httpGet: { path: /healthz, port: 8333 }
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /healthz, port: 8333 }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: 8333 }
            timeoutSeconds: 5
            failureThreshold: 12
          resources:
            requests: { cpu: 500m, memory: 1Gi }
            limits: { cpu: "2", memory: 4Gi }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: sockets, mountPath: /tmp }
      volumes:
        - name: sockets
          emptyDir: {}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 200Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: objects
spec:
  selector: { app: objects }
  ports:
    - port: 8333
