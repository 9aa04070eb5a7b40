apiVersion: apps/v1
kind: StatefulSet
metadata: {name: postgres, namespace: proctor}
spec:
  serviceName: postgres
  selector:
    matchLabels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: postgres}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: postgres}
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
        - name: postgres
          image: docker.io/library/postgres:15-bookworm
          command:
            - sh
            - -ec
            - |
              if [ ! -e /data/postgres ]; then
                rm -rf /data/new
                printenv PGPASSWORD | initdb -E UTF8 --pgdata /data/new --pwfile /dev/stdin --auth scram-sha-256
                echo "host all all all scram-sha-256" >> /data/new/pg_hba.conf
                mv /data/new /data/postgres
              fi
              chmod 700 /data/postgres
              exec postgres -D /data/postgres -h '*' -k /tmp
          envFrom: [{secretRef: {name: proctor-storage}}]
          readinessProbe: {exec: {command: [pg_isready, -h, /tmp]}, timeoutSeconds: 5, periodSeconds: 2}
          resources: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 2Gi}}
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: data, mountPath: /data}]
---
apiVersion: v1
kind: Service
metadata: {name: postgres, namespace: proctor}
spec:
  selector: {app.kubernetes.io/name: proctor, app.kubernetes.io/component: postgres}
  ports: [{port: 5432}]
