# An archive to index in place. The workers read its files, and the gateway serves its downloads.
# ARCHIVE=/mnt/nas docker compose -f deploy/compose.yaml -f deploy/archive.yaml up --detach
x-reader: &reader
  environment:
    LOOKALIKE_SOURCE_ROOTS: /archive
  volumes:
    - type: bind
      source: ${ARCHIVE:?name the folder to mount, which user 10001 must be able to read}
      target: /archive
      read_only: true

services:
  gateway: *reader
  extract: *reader
  cluster: *reader
  train: *reader
  search: *reader
