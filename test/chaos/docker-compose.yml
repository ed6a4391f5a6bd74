# What `make chaos` breaks: HAProxy, three servers, PgBouncer in transaction
# mode, and PostgreSQL with fsync on. It is also a working example of that layout.

x-server: &server
  image: pointshop-chaos-server
  environment:
    # exec mode keeps no prepared statement, which the next transaction's
    # connection would not have.
    DATABASE_URL: postgres://shop:demo-password@pgbouncer:6432/shop?sslmode=disable&default_query_exec_mode=exec
    MIGRATE: "false"
    JWT_SECRET: ${CHAOS_JWT_SECRET:?run this with make chaos}
    REQUEST_TIMEOUT: ${CHAOS_REQUEST_TIMEOUT:?run this with make chaos}
    METRICS_ADDR: :9090
    LOG_LEVEL: warn
  depends_on:
    pgbouncer: { condition: service_healthy }
    migrate: { condition: service_completed_successfully }

x-proxy: &proxy
  context: .
  dockerfile: proxies.Dockerfile
  args:
    DEBIAN_IMAGE: ${DEBIAN_IMAGE:-debian:trixie-slim}

services:
  balancer:
    build: *proxy
    command: [/usr/sbin/haproxy, -db, -f, /etc/chaos/haproxy.cfg]
    ports: ["127.0.0.1::8080"]
    depends_on: [server1, server2, server3]

  server1: *server
  server2: *server
  server3: *server

  pgbouncer:
    build: *proxy
    command: [/usr/sbin/pgbouncer, /etc/chaos/pgbouncer.ini]
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/6432"]
      interval: 2s
    depends_on:
      db: { condition: service_healthy }

  # Straight to PostgreSQL, because the migration lock belongs to a session.
  migrate:
    image: pointshop-chaos-server
    build:
      context: ../..
      args:
        GO_IMAGE: ${GO_IMAGE:-golang:1.26}
    command: [migrate]
    environment:
      DATABASE_URL: postgres://shop:demo-password@db/shop?sslmode=disable
    depends_on:
      db: { condition: service_healthy }

  db:
    image: ${POSTGRES_IMAGE:-postgres:17}
    command: [postgres, -c, fsync=on, -c, max_wal_size=256MB] # a short log to replay after each crash
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: demo-password
    ports: ["127.0.0.1::5432"] # for the final count
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=shop]
      interval: 2s
      retries: 60
