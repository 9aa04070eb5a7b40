# For the two claims of k8s/overlays/try.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: first}
    spec: {capacity: {storage: 50Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/volumes/0}}
  - apiVersion: v1
    kind: PersistentVolume
    metadata: {name: second}
    spec: {capacity: {storage: 50Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /var/lib/volumes/1}}
