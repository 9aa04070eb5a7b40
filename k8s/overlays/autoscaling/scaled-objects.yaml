# Each worker gets enough replicas for its steps that wait and those that run. The queue alone is empty
# both when the replicas are idle and when they are just enough.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: proctor-runner, namespace: proctor}
spec:
  scaleTargetRef: {name: proctor-runner}
  minReplicaCount: 1 # with none, a run could not check its agents and models
  maxReplicaCount: 8
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: sum({__name__=~"proctor_steps_(queued|running)", worker="runner"})
        threshold: "32" # PROCTOR_RUNNER_CAPACITY
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Pods, value: 1, periodSeconds: 60}]
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: proctor-tester, namespace: proctor}
spec:
  scaleTargetRef: {name: proctor-tester}
  minReplicaCount: 1
  maxReplicaCount: 16
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: http://prometheus.monitoring:9090
        query: sum({__name__=~"proctor_steps_(queued|running)", worker="tester"})
        threshold: "4" # PROCTOR_TESTER_CAPACITY
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{type: Pods, value: 1, periodSeconds: 60}]
