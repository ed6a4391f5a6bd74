ARG GO_IMAGE=golang:1.26

# This stage lists the libraries that the server imports, and downloads nothing.
# `go mod download` would be shorter, but it also fetches what only the tests use.
FROM ${GO_IMAGE} AS imports
WORKDIR /src
COPY . .
# Go would print "downloading" here, although it cannot. The next stage reports any real error.
RUN CGO_ENABLED=0 GOPROXY=off go list -e -deps \
    -f '{{if not (or .Standard (and .Module .Module.Main))}}{{.ImportPath}}{{end}}' ./cmd/server 2>/dev/null \
    | sort >/libraries

FROM ${GO_IMAGE} AS build
WORKDIR /src
ENV CGO_ENABLED=0
# Docker reuses the downloaded and compiled libraries until the list or go.mod changes.
COPY go.mod go.sum ./
COPY --from=imports /libraries /libraries
RUN xargs go build -trimpath </libraries
COPY . .
RUN go build -trimpath -ldflags='-s -w' -o /server ./cmd/server

FROM scratch
# The server needs these certificates to call a supplier over HTTPS, and for sslmode=verify-full.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /server /server
USER 65532:65532
ENV ADDR=:8080
EXPOSE 8080
HEALTHCHECK --interval=2s --timeout=5s --start-period=30s CMD ["/server", "healthcheck"]
ENTRYPOINT ["/server"]
