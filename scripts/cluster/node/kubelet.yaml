kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
authentication:
  x509:
    clientCAFile: /var/tmp/proctor-cluster/pki/ca.crt
  webhook:
    enabled: false
authorization:
  mode: AlwaysAllow
containerRuntimeEndpoint: unix:///var/tmp/proctor-cluster/containerd.sock
clusterDomain: cluster.local
clusterDNS: [10.213.0.1]
resolvConf: "" # there is no DNS beyond the cluster
podPidsLimit: 1024
volumePluginDir: /run/plugins
# A guest on this machine: its own cgroups, no priority, and no opinion of the disk.
cgroupRoot: /proctor-cluster
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
