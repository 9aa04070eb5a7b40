# The pages pass on each visitor's own token, so they need no Secret.
apiVersion: apps/v1
kind: Deployment
metadata: {name: proctor-web, namespace: proctor}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: web}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: web}
    spec:
      automountServiceAccountToken: false
      containers:
        - name: proctor
          args: [view, "--server=proctor-scheduler:50051", "--http=[::]:8780", --no-browser]
          envFrom:
            - configMapRef: {name: proctor}
          ports:
            - {name: http, containerPort: 8780}
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 90}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 15, timeoutSeconds: 10, failureThreshold: 8}
          resources:
            requests: {cpu: 100m, memory: 256Mi, ephemeral-storage: 4Gi}
            limits: {memory: 2Gi}
---
apiVersion: v1
kind: Service
metadata: {name: proctor-web, namespace: proctor}
spec:
  selector: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: web}
  ports: [{name: http, port: 8780, appProtocol: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: proctor-web, namespace: proctor}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: web}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: visitors-reach-the-pages, namespace: proctor}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: web}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
