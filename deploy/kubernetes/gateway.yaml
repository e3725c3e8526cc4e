apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  labels: { tier: gateway }
spec:
  replicas: 2
  selector:
    matchLabels: { app: gateway }
  template:
    metadata:
      labels: { app: gateway }
    spec:
      containers:
        - name: main
          image: lookalike
          args: [gateway, --host, 0.0.0.0]
          env:
            - name: LOOKALIKE_ADMIN_KEY
              valueFrom:
                secretKeyRef: { name: passwords, key: LOOKALIKE_ADMIN_KEY }
          ports:
            - { name: http, containerPort: 8470 }
          # Not /readyz, which speaks for the whole service: with one pool down it would take every
          # gateway away, and with them the searches that still work and `lookalike rebuild`.
          startupProbe:
            httpGet: { path: /healthz, port: 8470 }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: 8470 }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: 8470 }
            timeoutSeconds: 5
            failureThreshold: 12
          # Requests keep coming until every node has heard that this pod is going.
          lifecycle:
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "2", memory: 2Gi }
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: { app: gateway }
  ports:
    - { name: http, port: 8470 }
