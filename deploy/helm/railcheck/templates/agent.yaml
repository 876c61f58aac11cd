{{- $agent := .Values.agent }}
{{- $privileged := or $agent.privileged (include "railcheck.amdGpus" .) }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "railcheck.name" . }}-agent
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "railcheck.labels" (list . "agent") | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "railcheck.selector" (list . "agent") | nindent 6 }}
  # No surge: the controller refuses a second agent under a name that is attached.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: {{ $agent.maxUnavailable }}
  template:
    metadata:
      labels: {{- include "railcheck.selector" (list . "agent") | nindent 8 }}
      {{- with $agent.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "railcheck.podSpec" (list . "agent") | nindent 6 }}
      {{- with include "railcheck.runtimeClass" . }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      # A port has GIDs only where its netdev is.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- if $agent.hostPID }}
      hostPID: true
      {{- end }}
      automountServiceAccountToken: false
      securityContext:
        {{- if $agent.runAsRoot }}
        runAsUser: 0
        runAsGroup: 0
        {{- else }}
        {{- include "railcheck.unprivilegedUser" . | nindent 8 }}
        {{- end }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        # It has no probes, since it listens on no port. RailcheckAgentLost tells of one that hangs.
        - name: agent
          {{- include "railcheck.image" . | nindent 10 }}
          command: [railcheck-agent]
          args:
            - {{ print "--controller=" ($agent.controllerAddress | default (print (include "railcheck.host" .) ":7470")) | quote }}
            - --name=$(NODE_NAME)
            - {{ include "railcheck.transportFlag" . }}
            {{- with $agent.devices }}
            - {{ print "--devices=" . | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            {{- with $agent.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- $resources := deepCopy ($agent.resources | default dict) }}
          {{- with $agent.rdmaResources }}
          {{- $resources = merge $resources (dict "limits" .) }}
          {{- end }}
          resources: {{- toYaml $resources | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- if $privileged }}
            privileged: true
            {{- else }}
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              {{- if and $agent.runAsRoot $agent.capabilities }}
              add: {{ toJson $agent.capabilities }}
              {{- end }}
            {{- end }}
          volumeMounts:
            # NCCL may need more than a container's 64 MiB.
            - {name: shm, mountPath: /dev/shm}
            {{- with $agent.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
            {{- if not .Values.tls.insecure }}
            {{- include "railcheck.tlsMount" . | nindent 12 }}
            {{- end }}
            {{- if $agent.privileged }}
            - {name: infiniband, mountPath: /dev/infiniband}
            {{- end }}
            {{- if $privileged }}
            # HIP compiles its copy kernels there when it starts.
            - {name: tmp, mountPath: /tmp}
            {{- end }}
      volumes:
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
        {{- with $agent.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if not .Values.tls.insecure }}
        {{- include "railcheck.tlsVolume" .Values.tls.agentSecret | nindent 8 }}
        {{- end }}
        {{- if $agent.privileged }}
        - name: infiniband
          hostPath: {path: /dev/infiniband, type: Directory}
        {{- end }}
        {{- if $privileged }}
        - {name: tmp, emptyDir: {}}
        {{- end }}
