# TLS for clients, visitors and between the services, with the one certificate in the Secret proctor-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: proctor
    namespace: proctor
    behavior: merge
    literals:
      - PROCTOR_TLS_CERT=/tls/tls.crt
      - PROCTOR_TLS_KEY=/tls/tls.key
      - PROCTOR_TLS_CA=/tls/ca.crt
      - PROCTOR_TLS_NAME=proctor-scheduler
patches:
  - target: {kind: Deployment}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec:
        template:
          spec:
            volumes:
              - {name: tls, secret: {secretName: proctor-tls}}
            containers:
              - name: proctor
                volumeMounts:
                  - {name: tls, mountPath: /tls, readOnly: true}
  - target: {kind: Deployment, name: "proctor-(scheduler|runner|tester|scorer|reporter)"}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: any}
      spec:
        template:
          spec:
            containers:
              - name: proctor
                # The kubelet's gRPC probe speaks no TLS. The port is open from the first moment, but
                # only a service that has passed its checks and reached its store shakes hands.
                startupProbe:
                  grpc: null
                  exec:
                    command: [python, -ISc, "import ssl; ssl.get_server_certificate(('localhost', 50051), timeout=4)"]
                readinessProbe: {grpc: null, tcpSocket: {port: 50051}}
                livenessProbe: {grpc: null, tcpSocket: {port: 50051}}
  - target: {kind: Deployment, name: proctor-web}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/startupProbe/httpGet/scheme, value: HTTPS}
      - {op: add, path: /spec/template/spec/containers/0/readinessProbe/httpGet/scheme, value: HTTPS}
      - {op: add, path: /spec/template/spec/containers/0/livenessProbe/httpGet/scheme, value: HTTPS}
  - target: {kind: Service, name: proctor-web}
    patch: |
      - {op: replace, path: /spec/ports/0/appProtocol, value: https}
