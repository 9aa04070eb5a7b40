apiVersion: apps/v1
kind: Deployment
metadata: {name: proctor-scorer, namespace: proctor}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: scorer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: scorer}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: proctor
          args: [serve, scorer, "--listen=[::]:50051"]
          envFrom:
            - configMapRef: {name: proctor}
            - secretRef: {name: proctor-services}
            - secretRef: {name: proctor-keys, optional: true}
          resources:
            requests: {cpu: 250m, memory: 512Mi, ephemeral-storage: 10Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata: {name: proctor-scorer, namespace: proctor}
spec:
  clusterIP: None # the scheduler picks a replica itself
  publishNotReadyAddresses: true # and must find the steps of one that drains
  selector: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: scorer}
  ports: [{name: grpc, port: 50051, appProtocol: grpc}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: proctor-scorer, namespace: proctor}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: scorer}
