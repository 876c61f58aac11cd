# An example: use it as it is, or add its rule file and its job to your own configuration.
global:
  evaluation_interval: 30s

rule_files:
  - alerts.yaml

scrape_configs:
  - job_name: railcheck  # The alert RailcheckControllerDown looks for this name.
    scrape_interval: 30s
    static_configs:
      - targets: ["127.0.0.1:9470"]  # The controller's --http address.
        # Where a browser finds the controller's reports, if not at http://TARGET:
        # labels: {report_url: "https://railcheck.example.net"}
