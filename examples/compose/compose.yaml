# The example shop's agent, its database and rigorrun. No port is published.
services:
  db:
    image: postgres:15
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${DB_PASSWORD:?set DB_PASSWORD to some letters and digits}
      POSTGRES_DB: shop
    volumes:
      - ../shop/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
    healthcheck:
      # While it loads shop.sql, it does not listen on TCP.
      test: pg_isready --host 127.0.0.1
      interval: 1s
      retries: 60

  agent:
    build:
      dockerfile_inline: |
        FROM python:3.11-slim
        RUN pip install --no-cache-dir 'psycopg[binary]==3.3.11'
    init: true
    volumes:
      - ..:/examples:ro
    working_dir: /examples/shop
    environment:
      SHOP_DB: postgres://shop:${DB_PASSWORD}@db/shop
    command: >-
      python3 agent.py --postgres SHOP_DB --host 0.0.0.0 --port 8000
      --smtp-host rigorrun --smtp-port 2525 ${AGENT_OPTIONS:-}
    healthcheck:
      test: python3 -c "import socket; socket.create_connection(('127.0.0.1', 8000))"
      interval: 1s
      retries: 60
    depends_on:
      db: { condition: service_healthy }

  rigorrun:
    build:
      context: ../..
      dockerfile: examples/compose/Dockerfile
    init: true
    volumes:
      - ..:/examples:ro
    environment:
      RIGORRUN_SECRET__SHOP_DB: postgres://shop:${DB_PASSWORD}@db/shop
    command: sh /examples/compose/gate.sh
    depends_on:
      agent: { condition: service_healthy }
