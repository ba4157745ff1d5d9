global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files: [rules.yml]

scrape_configs:
  # Docker's DNS gives one address for each worker, however many there are.
  - job_name: ftpclaim
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464, refresh_interval: 5s}
