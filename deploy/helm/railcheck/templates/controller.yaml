{{- $name := include "railcheck.name" . }}
{{- $controller := .Values.controller }}
{{- $fabric := .Values.fabric }}
{{- $usesApi := or $controller.rbac.listPods $controller.rbac.cordonNodes }}
{{- $health := dict "path" "/healthz" "port" "http" "scheme" (ternary "HTTPS" "HTTP" $controller.http.tls) }}
{{- $annotations := deepCopy ($controller.podAnnotations | default dict) }}
{{- if and $fabric.file $fabric.restartOnChange }}
{{- $_ := list $fabric.file $fabric.cabling $fabric.hostfile | toJson | sha256sum | set $annotations "checksum/fabric" }}
{{- end }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-controller
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "railcheck.labels" (list . "controller") | nindent 4 }}
spec:
  replicas: 1  # A fabric has one controller.
  serviceName: {{ $name }}-http
  # With OrderedReady, a pod that a bad fabric file keeps from starting would block its own repair.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "railcheck.selector" (list . "controller") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "railcheck.selector" (list . "controller") | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "railcheck.podSpec" (list . "controller") | nindent 6 }}
      serviceAccountName: {{ $name }}-controller
      automountServiceAccountToken: {{ $usesApi }}
      securityContext:
        {{- include "railcheck.unprivilegedUser" . | nindent 8 }}
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          {{- include "railcheck.image" . | nindent 10 }}
          command: [railcheck-controller]
          args:
            {{- if not $fabric.discover }}
            - --fabric=/etc/railcheck/fabric/fabric.yaml
            {{- end }}
            - --state-dir=/var/lib/railcheck
            - --listen=0.0.0.0:7470
            - --http=0.0.0.0:9470
            - {{ include "railcheck.transportFlag" . }}
            {{- if $controller.http.tls }}
            - --http-tls
            {{- end }}
          env:
            - {name: HOME, value: /tmp}  # For kubectl's cache.
            {{- with $controller.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 7470}
            - {name: http, containerPort: 9470}
          # Ten minutes, to migrate a database or replay a long run.
          startupProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {{ toJson $health }}
            timeoutSeconds: 10
          # It fails without descriptors, or with a stuck event loop. Patient, since a restart ends a sweep.
          livenessProbe:
            httpGet: {{ toJson $health }}
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 6
          resources: {{- toYaml ($controller.resources | default dict) | nindent 12 }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/railcheck}
            - {name: tmp, mountPath: /tmp}
            {{- if not $fabric.discover }}
            - {name: fabric, mountPath: /etc/railcheck/fabric, readOnly: true}
            {{- end }}
            {{- if not .Values.tls.insecure }}
            {{- include "railcheck.tlsMount" . | nindent 12 }}
            {{- end }}
            {{- with $controller.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if not $fabric.discover }}
        - name: fabric
          configMap:
            name: {{ $fabric.existingConfigMap | default (print $name "-fabric") | quote }}
        {{- end }}
        {{- if not .Values.tls.insecure }}
        {{- include "railcheck.tlsVolume" .Values.tls.controllerSecret | nindent 8 }}
        {{- end }}
        {{- with $controller.storage.existingClaim }}
        - name: state
          persistentVolumeClaim:
            claimName: {{ quote . }}
        {{- end }}
        {{- with $controller.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  {{- if not $controller.storage.existingClaim }}
  volumeClaimTemplates:
    # No version among its labels: they can never change.
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $controller.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests:
            storage: {{ $controller.storage.size }}
  {{- end }}
