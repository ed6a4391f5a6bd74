ARG POSTGRES_IMAGE=postgres:17
FROM ${POSTGRES_IMAGE}
COPY --chown=postgres postgres-node /postgres-node
USER postgres
# The image's own entrypoint would wait for a standby while it makes the database.
ENTRYPOINT ["sh", "/postgres-node"]
