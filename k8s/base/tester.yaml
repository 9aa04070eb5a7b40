apiVersion: apps/v1
kind: Deployment
metadata: {name: proctor-tester, namespace: proctor}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: tester}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: tester}
    spec:
      serviceAccountName: sandbox-owner
      containers:
        - name: proctor
          args: [serve, tester, "--listen=[::]:50051", --sandbox=kubernetes]
          envFrom:
            - configMapRef: {name: proctor}
            - secretRef: {name: proctor-services}
            - secretRef: {name: proctor-keys, optional: true}
          resources:
            requests: {cpu: "1", memory: 1Gi, ephemeral-storage: 10Gi}
            limits: {memory: 4Gi}
---
apiVersion: v1
kind: Service
metadata: {name: proctor-tester, namespace: proctor}
spec:
  clusterIP: None # the scheduler picks a replica itself
  publishNotReadyAddresses: true # and must find the steps of one that drains
  selector: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: tester}
  ports: [{name: grpc, port: 50051, appProtocol: grpc}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: proctor-tester, namespace: proctor}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: tester}
