apiVersion: v1
kind: Namespace
metadata:
  name: proctor-sandboxes
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
# Past this, a step waits for room.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: sandboxes
spec:
  hard:
    pods: "100"
    requests.cpu: "52"
    requests.memory: 208Gi
