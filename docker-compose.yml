# This file runs the demo. Run `docker compose up`, and then open http://127.0.0.1:8080 or api.http.
# If that port is taken:   PORT=8081 docker compose up
# After you edit the code: docker compose up --build
# To delete all the data:  docker compose down --volumes

services:
  server:
    build:
      context: .
      args:
        GO_IMAGE: ${GO_IMAGE:-golang:1.26}
    environment:
      DATABASE_URL: postgres://shop:demo-password@db/shop?sslmode=disable
      DEMO: "true"
    ports:
      - "127.0.0.1:${PORT:-8080}:8080" # Only this machine can connect, because demo mode lets anyone in.
    depends_on:
      db:
        condition: service_healthy
    read_only: true
    stop_grace_period: 25s # The server needs this time to finish the orders that are running.

  # The database's port is not published, so it cannot clash with a PostgreSQL that you already run.
  db:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: demo-password
      PGDATA: /var/lib/postgresql/data # From version 18, the image has a different default.
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      # On the first start, the image runs a temporary server on the Unix socket, and then stops it.
      # The check uses TCP, so that it passes only for the real server.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=shop"]
      interval: 1s
      timeout: 3s
      retries: 60

volumes:
  data:
