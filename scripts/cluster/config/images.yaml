version: 0.1
log: {level: warn}
http: {addr: ":26500"}
storage:
  filesystem: {rootdirectory: /var/tmp/proctor-cluster/registry}
