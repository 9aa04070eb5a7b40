apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      terminationGracePeriodSeconds: 3600 # a worker leaves as soon as its steps are done
      containers:
        - name: proctor
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          # A runner or tester first tries a sandbox, whose image may have to be pulled.
          startupProbe: {grpc: {port: 50051}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 450}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {grpc: {port: 50051}, periodSeconds: 15, timeoutSeconds: 10, failureThreshold: 8}
