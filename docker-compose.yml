# The demo: `docker compose up`, then open http://127.0.0.1:8080 or api.http.
# If that port is taken: PORT=8081 docker compose up
# To start afresh:       docker compose down --volumes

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
      - "127.0.0.1:${PORT:-8080}:8080" # loopback only, because demo mode lets anyone in
    depends_on:
      db:
        condition: service_healthy
    read_only: true
    stop_grace_period: 25s # time to finish the orders in flight

  # Its port is not published, so a PostgreSQL that you already run is not in the way.
  db:
    image: ${POSTGRES_IMAGE:-postgres:17}
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: demo-password
      PGDATA: /var/lib/postgresql/data # from version 18, the image's default is elsewhere
    volumes:
      - data:/var/lib/postgresql/data
    healthcheck:
      # Over TCP: on first start a temporary server answers on the socket, then stops.
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=shop"]
      interval: 1s
      timeout: 3s
      retries: 60

volumes:
  data:
