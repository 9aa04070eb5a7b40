# kubeadm only makes the certificates and kubeconfigs.
apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: 10.213.0.1, bindPort: 26443}
nodeRegistration: {name: proctor-cluster, criSocket: "unix:///run/containerd/containerd.sock"}
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
controlPlaneEndpoint: 127.0.0.1:26443
certificatesDir: /var/tmp/proctor-cluster/pki
encryptionAlgorithm: ECDSA-P256
networking: {serviceSubnet: 10.214.0.0/24}
