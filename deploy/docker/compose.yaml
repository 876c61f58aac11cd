# The controller, Prometheus and Grafana on one Linux host. docs/containers.md gives the steps.
#
# All three use the host's network, so that the files of dashboards/ work as they are. Only the
# controller's port 7470, which has mutual TLS, listens beyond loopback.
name: railcheck

x-confined: &confined
  network_mode: host
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

# A folder that is missing is an error, rather than made empty and given to root.
x-existing: &existing
  type: bind
  bind: {create_host_path: false}

services:
  controller:
    <<: *confined
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    image: localhost/railcheck
    pull_policy: build
    user: ${RAILCHECK_USER:?give the UID:GID that owns RAILCHECK_DIR}
    command:
      - railcheck-controller
      - --fabric=/etc/railcheck/fabric/fabric.yaml
      - --state-dir=/var/lib/railcheck
      - --tls-dir=/etc/railcheck/tls
      - --listen=0.0.0.0:7470
      - --http=127.0.0.1:9470
    read_only: true
    tmpfs: [/tmp]
    ulimits:
      nofile: 65536  # One for each agent.
    # Whole folders, so that it sees files that were replaced.
    volumes:
      - <<: *existing
        source: ${RAILCHECK_DIR:?give the absolute path of a folder with fabric/, tls/ and state/}/fabric
        target: /etc/railcheck/fabric
        read_only: true
      - <<: *existing
        source: ${RAILCHECK_DIR:-}/tls
        target: /etc/railcheck/tls
        read_only: true
      - <<: *existing
        source: ${RAILCHECK_DIR:-}/state
        target: /var/lib/railcheck

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=45d  # RailcheckPortsUntested looks back 14 days.
      - --web.listen-address=127.0.0.1:9090
    volumes:
      - ../../dashboards/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.3.1
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's user admin}
      GF_SERVER_HTTP_ADDR: ${GRAFANA_ADDRESS:-127.0.0.1}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ../../dashboards/grafana/datasource.yaml:/etc/grafana/provisioning/datasources/railcheck.yaml:ro
      - ../../dashboards/grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/railcheck.yaml:ro
      - ../../dashboards/json:/var/lib/grafana/dashboards/railcheck:ro
      - grafana:/var/lib/grafana

volumes:
  prometheus:
  grafana:
