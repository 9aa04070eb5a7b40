kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
authentication:
  x509:
    clientCAFile: /var/tmp/proctor-cluster/pki/ca.crt
  webhook:
    enabled: false
authorization:
  mode: AlwaysAllow
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
clusterDomain: cluster.local
clusterDNS: [10.213.0.1]
resolvConf: "" # there is no DNS beyond the cluster
nodeLeaseDurationSeconds: 12 # it reports every 3 s, so that its loss is noticed soon
podPidsLimit: 1024
volumePluginDir: /run/plugins
# A guest on this machine: no priority, and no opinion of the disk.
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
