version: 0.1
log: {level: warn}
http: {addr: "127.0.0.1:26500"}
storage:
  filesystem: {rootdirectory: /var/lib/images}
