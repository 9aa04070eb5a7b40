apiVersion: apps/v1
kind: StatefulSet
metadata: {name: seaweedfs, namespace: proctor}
spec:
  serviceName: seaweedfs
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: seaweedfs}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: seaweedfs}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: seaweedfs
          image: docker.io/chrislusf/seaweedfs:4.18
          command:
            - sh
            - -ec
            - |
              exec weed server -s3 -dir=/data -ip=127.0.0.1 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 \
                -master.raftHashicorp -master.volumeSizeLimitMB=256 -volume.max=40 \
                -volume.minFreeSpace=100MiB
          envFrom: [{secretRef: {name: proctor-storage}}]
          readinessProbe: {tcpSocket: {port: 8333}, periodSeconds: 2}
          resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
---
apiVersion: v1
kind: Service
metadata: {name: seaweedfs, namespace: proctor}
spec:
  selector: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: seaweedfs}
  ports: [{port: 8333}]
