ARG DEBIAN_IMAGE=debian:trixie-slim
FROM ${DEBIAN_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends haproxy pgbouncer
COPY haproxy.cfg pgbouncer.ini /etc/chaos/
RUN echo '"shop" "demo-password"' >/etc/chaos/users.txt && chmod -R a+rX /etc/chaos
USER nobody
