# A worker counts the node's cores, not its limit, so each is told how many processes or threads to run.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: extract
  labels: { tier: worker }
spec:
  replicas: 2
  selector:
    matchLabels: { app: extract }
  template:
    metadata:
      labels: { app: extract }
    spec:
      containers:
        - name: main
          image: lookalike
          args: [worker, extract, --concurrency, "2"]
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { cpu: "2", memory: 4Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cluster
  labels: { tier: worker }
spec:
  replicas: 1
  selector:
    matchLabels: { app: cluster }
  template:
    metadata:
      labels: { app: cluster }
    spec:
      containers:
        - name: main
          image: lookalike
          args: [worker, cluster]
          env:
            - { name: OMP_NUM_THREADS, value: "2" }
            - { name: OPENBLAS_NUM_THREADS, value: "2" }
            - { name: OPENCV_FOR_THREADS_NUM, value: "2" }
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { cpu: "2", memory: 4Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: train
  labels: { tier: worker }
spec:
  replicas: 1
  selector:
    matchLabels: { app: train }
  template:
    metadata:
      labels: { app: train }
    spec:
      containers:
        - name: main
          image: lookalike
          args: [worker, train]
          env:
            - { name: OMP_NUM_THREADS, value: "2" }
            - { name: OPENBLAS_NUM_THREADS, value: "2" }
            - { name: OPENCV_FOR_THREADS_NUM, value: "2" }
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { cpu: "2", memory: 4Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  labels: { tier: worker }
spec:
  replicas: 2
  selector:
    matchLabels: { app: search }
  template:
    metadata:
      labels: { app: search }
    spec:
      containers:
        - name: main
          image: lookalike
          args: [worker, search, --concurrency, "2"]
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { cpu: "2", memory: 8Gi }
