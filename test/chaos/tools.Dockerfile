ARG DEBIAN_IMAGE=debian:trixie-slim
FROM ${DEBIAN_IMAGE}
RUN apt-get update && apt-get install -y --no-install-recommends haproxy pgbouncer
# The run edits pgbouncer.ini at each promotion.
RUN install -d -o nobody /opt/chaos && echo '"shop" "demo-password"' >/opt/chaos/users.txt
COPY --chown=nobody:nogroup haproxy.cfg pgbouncer.ini bin/ /opt/chaos/
USER nobody
