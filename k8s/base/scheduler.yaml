apiVersion: apps/v1
kind: Deployment
metadata: {name: proctor-scheduler, namespace: proctor}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: scheduler}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: proctor
          args: [serve, scheduler, "--listen=[::]:50051"]
          envFrom:
            - configMapRef: {name: proctor}
            - secretRef: {name: proctor-services}
            - secretRef: {name: proctor-clients}
            - secretRef: {name: proctor-storage}
          resources:
            requests: {cpu: 500m, memory: 512Mi, ephemeral-storage: 10Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata: {name: proctor-scheduler, namespace: proctor}
spec:
  selector: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: scheduler}
  ports: [{name: grpc, port: 50051, appProtocol: grpc}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: proctor-scheduler, namespace: proctor}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: scheduler}
