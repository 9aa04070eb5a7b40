apiVersion: apps/v1
kind: Deployment
metadata: {name: proctor-reporter, namespace: proctor}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: reporter}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: reporter}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: proctor
          args: [serve, reporter, "--listen=[::]:50051"]
          envFrom:
            - configMapRef: {name: proctor}
            - secretRef: {name: proctor-services}
          resources:
            requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 1Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata: {name: proctor-reporter, namespace: proctor}
spec:
  selector: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: reporter}
  ports: [{name: grpc, port: 50051, appProtocol: grpc}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: proctor-reporter, namespace: proctor}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: reporter}
