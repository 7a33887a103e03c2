# Temporal on PostgreSQL, its UI, and a worker for the cluster of your kubeconfig. See docs/production.md.
name: falsework

x-database: &database
  SQL_PLUGIN: postgres12
  SQL_HOST: postgres
  SQL_PORT: '5432'
  SQL_USER: temporal
  SQL_PASSWORD: &password ${POSTGRES_PASSWORD:-temporal}

services:
  postgres:
    image: postgres:16.11-alpine
    restart: unless-stopped
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: *password
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that initialises the volume listens only on its socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, temporal]
      interval: 2s
      retries: 60

  schema:
    image: temporalio/admin-tools:1.30.1
    depends_on:
      postgres: { condition: service_healthy }
    environment: *database
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        migrate() {
          temporal-sql-tool --db "$$1" create
          temporal-sql-tool --db "$$1" setup-schema -v 0.0
          temporal-sql-tool --db "$$1" update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        migrate temporal temporal
        migrate temporal_visibility visibility

  temporal:
    image: temporalio/server:1.30.1
    restart: unless-stopped
    depends_on:
      schema: { condition: service_completed_successfully }
    environment:
      DB: postgres12
      DB_PORT: '5432'
      POSTGRES_SEEDS: postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: *password
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs:
      - { source: dynamic, target: /etc/temporal/dynamic.yaml }
    ports:
      - 127.0.0.1:7233:7233
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, '7233']
      interval: 2s
      retries: 60

  namespace:
    image: temporalio/admin-tools:1.30.1
    restart: on-failure
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    entrypoint: [/bin/sh, -ec]
    command:
      - |
        exists() { temporal operator namespace describe --namespace default >/dev/null 2>&1; }
        until exists; do
          temporal operator namespace create --namespace default --retention 720h || true
          sleep 2
        done

  ui:
    image: temporalio/ui:2.49.1
    restart: unless-stopped
    depends_on:
      temporal: { condition: service_healthy }
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    ports:
      - 127.0.0.1:8233:8080
    healthcheck:
      test: [CMD, wget, -q, --spider, 'http://127.0.0.1:8080/']
      interval: 10s

  worker:
    build: .
    image: falsework:0.3.0
    restart: unless-stopped
    depends_on:
      namespace: { condition: service_completed_successfully }
    command: [worker, --health, 127.0.0.1:9091]
    # kind and minikube serve their API on an address that only the host can reach.
    network_mode: host
    # A kubeconfig can be read only by its owner.
    user: ${FALSEWORK_UID:-1000}
    read_only: true
    # A chart's values lie here while Helm renders it.
    tmpfs: ['/tmp:size=512m']
    cap_drop: [ALL]
    environment:
      TEMPORAL_ADDRESS: 127.0.0.1:7233
      KUBECONFIG: /kubeconfig
      FALSEWORK_PAYLOAD_KEYS: ${FALSEWORK_PAYLOAD_KEYS:-}
    volumes:
      - type: bind
        source: ${KUBECONFIG:-~/.kube/config}
        target: /kubeconfig
        read_only: true
        bind: { create_host_path: false }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:9091/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      start_period: 30s

configs:
  dynamic:
    content: |
      system.forceSearchAttributesCacheRefreshOnRead: [{ value: true }]

volumes:
  postgres:
