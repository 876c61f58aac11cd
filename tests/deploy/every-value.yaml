# The chart's optional values, for an upgrade from the fewest.
image: {tag: test, pullPolicy: Never, pullSecrets: [registry]}
agent:
  runAsRoot: false
  hostPID: false
  devices: mlx5_[0-7]
  controllerAddress: 127.0.0.1:7470
  resources: {limits: {memory: 1Gi}}
  nodeSelector: {rdma: "true"}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: gpus, operator: Exists}]}]
  tolerations: [{operator: Exists}]
  maxUnavailable: 10
  extraVolumes: [{name: scratch, emptyDir: {}}]
  extraVolumeMounts: [{name: scratch, mountPath: /scratch}]
  priorityClassName: system-node-critical
  runtimeClassName: gpus
  env: [{name: SPDLOG_LEVEL, value: debug}]
  podAnnotations: {team: fabric}
controller:
  service: {type: LoadBalancer, annotations: {team: fabric}}
  http:
    tls: true
    allowFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  rbac: {listPods: true, cordonNodes: true}
  nodeSelector: {role: head}
  tolerations: [{key: head, operator: Exists}]
  priorityClassName: system-cluster-critical
  env: [{name: SPDLOG_LEVEL, value: debug}]
  podAnnotations: {team: fabric}
  extraVolumes: [{name: plans, persistentVolumeClaim: {claimName: plans}}]
  extraVolumeMounts: [{name: plans, mountPath: /plans, readOnly: true}]
serviceMonitor: {enabled: true, labels: {release: prometheus}, interval: 1m, reportUrl: "https://railcheck.invalid/"}
prometheusRule: {enabled: true, labels: {release: prometheus}}
dashboards: {enabled: true, namespace: grafana, annotations: {grafana_folder: railcheck}}
