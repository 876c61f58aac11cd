# An installation needs an image, a fabric, certificates, and a way to the RDMA devices.
# docs/containers.md goes through them.

image:
  # Required. No image is published: build deploy/docker/Dockerfile, and push it to your registry.
  repository: ""
  tag: ""  # Default: the chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []  # Names of Secrets.

# Give one of `file`, `existingConfigMap` and `discover`.
fabric:
  # The fabric file as text: --set-file fabric.file=fabric.yaml
  file: ""
  # The text of the files that its keys `cabling` and `hostfile` name.
  cabling: ""
  hostfile: ""
  # Whether an upgrade that changes those three restarts the controller, which interrupts a run.
  # If not, they take effect on SIGHUP.
  restartOnChange: true
  # A ConfigMap with fabric.yaml and the files that it names. Changes take effect on SIGHUP.
  existingConfigMap: ""
  # No fabric file yet: the controller admits any agent, and serves `railcheck discover`.
  discover: false

# Secrets with ca.crt, tls.crt and tls.key. Renewing them needs no restart.
tls:
  controllerSecret: ""  # From `railcheck certs controller SERVICE.NAMESPACE.svc`.
  agentSecret: ""  # From `railcheck certs fleet`.
  # Plaintext instead. Any pod can then load every port to line rate.
  insecure: false

agent:
  # Give `rdmaResources` or `privileged`.
  # A device plugin's resources, which together cover every rail: {rdma/rails: 1}
  rdmaResources: {}
  # Without a device plugin: mounts the host's /dev/infiniband, and grants every capability.
  privileged: false
  # Only root's capabilities count in a container. Another user has none, and must fit into the
  # container runtime's limit on locked memory.
  runAsRoot: true
  # IPC_LOCK lifts that limit, NET_RAW reads LLDP, NET_ADMIN optics, and SYS_ADMIN PCIe ACS. The last is
  # nearly root on the node: to go without, put pcie.acs under skip_checks in the fabric file.
  capabilities: [IPC_LOCK, NET_RAW, NET_ADMIN, SYS_ADMIN]
  # Makes the pod privileged, which gives it /dev/kfd and /dev/dri where a node has them, without taking
  # GPUs from jobs. It holds only with root and SYS_ADMIN. `auto` is true if one of the agents' nodes has
  # amd.com/gpu; Helm must be allowed to read nodes.
  amdGpus: auto
  # Sweeps need it to see which processes hold queue pairs.
  hostPID: true
  devices: ""  # Only the RDMA devices that match, as mlx5_[0-7].
  controllerAddress: ""  # HOST:PORT. Default: the controller's Service.
  # A CPU limit would throttle the workers, which spin, and spoil what they measure.
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  nodeSelector: {}
  affinity: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists}
    - {key: amd.com/gpu, operator: Exists}
  maxUnavailable: 25%
  priorityClassName: ""
  # For GPU memory, NVIDIA's container runtime gives the pod the GPUs and their library, without
  # taking them from jobs. `auto` is the class `nvidia`, if the cluster has it and all the agents' nodes
  # have such GPUs; Helm must be allowed to read both. Empty is the nodes' default runtime.
  runtimeClassName: auto
  env:
    - {name: NVIDIA_VISIBLE_DEVICES, value: all}
    - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
  podAnnotations: {}
  # For the `storage` folders, or a folder that has NCCL.
  extraVolumes: []
  extraVolumeMounts: []

controller:
  storage:
    # The database keeps 10 GiB of sweeps by default, and a backup needs as much again. Kubernetes
    # lets no upgrade change these three.
    size: 25Gi
    className: ""  # Default: the cluster's. SQLite needs a block device or a local disk, not NFS.
    existingClaim: ""
  # For agents and the railcheck command. The HTTP port has another Service, within the cluster.
  service:
    type: ClusterIP
    annotations: {}
  # Pages and metrics. They have no login.
  http:
    tls: false
    # NetworkPolicy peers that may reach them. Default: all pods.
    allowFrom: []
  # What its kubectl may do. The image has none, so build one that has.
  rbac:
    listPods: false  # For busy_command.
    cordonNodes: false  # For railcheck-cordon as drain_command.
  resources:
    requests: {cpu: 500m, memory: 1Gi}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  env: []
  podAnnotations: {}
  extraVolumes: []
  extraVolumeMounts: []

# These two need the Prometheus Operator. `labels` are those that your Prometheus selects.
serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s  # Grafana's data source must have the same.
  reportUrl: ""  # Where browsers reach the HTTP port, for the dashboards' links.
prometheusRule:
  enabled: false
  labels: {}

# A ConfigMap for each dashboard, for a Grafana whose sidecar looks for these labels.
dashboards:
  enabled: false
  labels: {grafana_dashboard: "1"}
  annotations: {}
  namespace: ""  # Default: the release's.
