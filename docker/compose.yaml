# docker compose --file docker/compose.yaml [--profile redis] [--profile ray] up --build
name: nifi-udf

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    REQUIREMENTS: ${UDF_REQUIREMENTS:-}

services:
  nifi:
    build: *build
    hostname: nifi # its certificate is made once, for this name and for localhost
    init: true
    restart: unless-stopped
    stop_grace_period: 1m
    ports:
      - 127.0.0.1:8443:8443
    environment:
      # By default it listens at its host name's address, on just one of its two networks.
      NIFI_WEB_HTTPS_HOST: 0.0.0.0
      NIFI_WEB_PROXY_HOST: localhost:8443
      # Taken from your shell. Without them, NiFi makes up a login and logs it at its first start.
      SINGLE_USER_CREDENTIALS_USERNAME:
      SINGLE_USER_CREDENTIALS_PASSWORD:
    networks: [default, backend]
    volumes:
      - ${UDF_SCRIPTS:-../examples}:/opt/scripts:ro
      - conf:/opt/nifi/nifi-current/conf
      - content:/opt/nifi/nifi-current/content_repository
      - database:/opt/nifi/nifi-current/database_repository
      - flowfiles:/opt/nifi/nifi-current/flowfile_repository
      - logs:/opt/nifi/nifi-current/logs
      - nar-extensions:/opt/nifi/nifi-current/nar_extensions
      - nar-uploads:/opt/nifi/nifi-current/nar_repository
      - provenance:/opt/nifi/nifi-current/provenance_repository
      - python-extensions:/opt/nifi/nifi-current/python_extensions
      - ray-token:/home/nifi/.ray:ro
      - state:/opt/nifi/nifi-current/state

  redis:
    profiles: [redis]
    image: redis:7.2
    command: [redis-server, --appendonly, "yes"]
    restart: unless-stopped
    networks: [backend]
    volumes:
      - redis:/data

  ray:
    profiles: [ray]
    build:
      <<: *build
      target: ray
    init: true
    restart: unless-stopped
    shm_size: 2gb
    networks: [backend]
    volumes:
      - ray-token:/home/nifi/.ray # Ray makes its token here at its first start, and NiFi reads it

networks:
  # Redis has no login. It and Ray publish no port, and have no route out.
  backend:
    internal: true

volumes:
  conf:
  content:
  database:
  flowfiles:
  logs:
  nar-extensions:
  nar-uploads:
  provenance:
  python-extensions:
  ray-token:
  redis:
  state:
