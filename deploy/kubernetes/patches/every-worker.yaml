# A worker touches its heartbeat file each time that it has reported to the broker: once a second.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: main
          readinessProbe:
            exec:
              command: [sh, -c, 'find "$LOOKALIKE_HOME/heartbeat" -newermt "-15 seconds" | grep -q .']
            timeoutSeconds: 5
          # Patient, because a worker outlasts an outage of the broker by itself.
          livenessProbe:
            exec:
              command: [sh, -c, 'find "$LOOKALIKE_HOME/heartbeat" -newermt "-15 seconds" | grep -q .']
            timeoutSeconds: 5
            periodSeconds: 30
            failureThreshold: 10
