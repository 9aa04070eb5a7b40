apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 3600 # a worker leaves as soon as its steps are done
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {}
          matchLabelKeys: [app.kubernetes.io/component]
      volumes:
        - {name: tmp, emptyDir: {}}
      containers:
        - name: proctor
          image: localhost/proctor-services:dev
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9090}
          # A runner or tester first tries a sandbox, whose image may have to be pulled.
          startupProbe: {grpc: {port: 50051}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 450}
          readinessProbe: {grpc: {port: 50051}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {grpc: {port: 50051}, periodSeconds: 15, timeoutSeconds: 10, failureThreshold: 8}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
