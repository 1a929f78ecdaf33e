# docker compose up                   the four services, Redis and the One-Frame mock
# docker compose --profile demo up    with demo traffic
# The profiles sentinel, cluster, stream and postgres are described in docs/scaling.md.
#
# Ports are published on 127.0.0.1 only. Before you publish one further, set that service's API token.
name: evenkeel

x-evenkeel: &evenkeel
  build: .
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  volumes: [data:/data]

x-alive: &alive
  test:
    - CMD
    - node
    - -e
    - 'fetch(`http://127.0.0.1:$${process.env.HEALTH_PORT}/healthz`).then((it) => process.exit(it.ok ? 0 : 1))'
  interval: 10s
  start_period: 10s

x-redis: &redis
  image: redis:7.4-alpine
  user: redis
  restart: unless-stopped
  healthcheck:
    test: [CMD, redis-cli, -h, 127.0.0.1, ping]
    interval: 2s

services:
  ws-reorderer: &ws-reorderer
    <<: *evenkeel
    command: [ws-reorderer]
    environment: &reorderer-settings
      REORDERER_SOURCE: ${REORDERER_SOURCE:-ws://demo:4101}
      REORDERER_TARGET: ${REORDERER_TARGET-ws://demo:4102}
      REORDERER_HOST: 0.0.0.0
      REORDERER_ALLOW_ANONYMOUS: 'true'
      REORDERER_ALLOWED_HOST: ws-reorderer
      HEALTH_PORT: '4100'
    ports: ['127.0.0.1:4100:4100']
    healthcheck: *alive

  queue-processor: &queue-processor
    <<: *evenkeel
    command: [queue-processor]
    environment: &queue-settings
      QUEUE_REDIS_URL: redis://redis:6379
      QUEUE_HOST: 0.0.0.0
      QUEUE_ALLOW_ANONYMOUS: 'true'
      QUEUE_ALLOWED_HOST: queue-processor
      HEALTH_PORT: '4000'
    ports: ['127.0.0.1:4000:4000']
    healthcheck: *alive
    depends_on:
      redis: { condition: service_healthy }

  titanic-manager: &titanic-manager
    <<: *evenkeel
    command: [titanic-manager]
    environment: &titanic-settings
      TITANIC_BROKER: tcp://0.0.0.0:5555
      TITANIC_INTAKE: tcp://0.0.0.0:19032
      TITANIC_DISPATCH: tcp://0.0.0.0:19033
      TITANIC_PUB: tcp://0.0.0.0:19034
      TITANIC_PULL: tcp://0.0.0.0:19035
      TITANIC_HOST: 0.0.0.0
      TITANIC_ALLOW_ANONYMOUS: 'true'
      TITANIC_ALLOWED_HOST: titanic-manager
      HEALTH_PORT: '4200'
    ports: ['127.0.0.1:4200:4200', '127.0.0.1:5555:5555', '127.0.0.1:19032-19035:19032-19035']
    healthcheck: *alive

  rates-proxy:
    <<: *evenkeel
    command: [rates-proxy]
    environment:
      RATES_ONE_FRAME_URL: http://one-frame-mock:8088
      RATES_REDIS_URL: redis://redis:6379
      RATES_HOST: 0.0.0.0
      RATES_ALLOW_ANONYMOUS: 'true'
      RATES_ALLOWED_HOST: rates-proxy
      HEALTH_PORT: '8080'
    ports: ['127.0.0.1:8080:8080']
    healthcheck: *alive
    depends_on:
      redis: { condition: service_healthy }
      one-frame-mock: { condition: service_healthy }

  one-frame-mock:
    <<: *evenkeel
    command: [one-frame-mock, --host, 0.0.0.0]
    environment: { HEALTH_PORT: '8088' }
    volumes: []
    ports: ['127.0.0.1:8088:8088']
    healthcheck: *alive

  redis:
    <<: *redis
    command: redis-server --bind 0.0.0.0 --appendonly yes --appendfsync always
    volumes: [redis:/data]

  demo:
    <<: *evenkeel
    profiles: [demo, stream]
    command: [evenkeel, --traffic-only, --host, 0.0.0.0]
    environment:
      EVENKEEL_QUEUE_URL: http://queue-processor:4000
      EVENKEEL_TITANIC_BROKER: tcp://titanic-manager:5555
      EVENKEEL_RATES_URL: http://rates-proxy:8080
    volumes: []
    depends_on:
      queue-processor: { condition: service_healthy }
      titanic-manager: { condition: service_healthy }
      rates-proxy: { condition: service_healthy }

  # stream: two ws-reorderers on one feed, writing one Redis Stream

  reorderer-on-stream:
    <<: *ws-reorderer
    profiles: [stream]
    environment:
      <<: *reorderer-settings
      REORDERER_TARGET: redis://redis:6379
      REORDERER_STREAM: ordered
    deploy: { replicas: 2 }
    volumes: [/data]
    ports: ['127.0.0.1:4110-4111:4100']
    depends_on:
      redis: { condition: service_healthy }

  # sentinel: two queue-processors on a primary with two replicas and three sentinels

  queue-on-sentinel:
    <<: *queue-processor
    profiles: [sentinel]
    environment:
      <<: *queue-settings
      QUEUE_REDIS_URL: redis://sentinel-1:26379,redis://sentinel-2:26379,redis://sentinel-3:26379
      QUEUE_REDIS_SENTINEL: evenkeel
      QUEUE_REDIS_MIN_REPLICAS: '1'
    deploy: { replicas: 2 }
    volumes: []
    networks: [default, nodes]
    ports: ['127.0.0.1:4010-4011:4000']
    depends_on: [sentinel-1, sentinel-2, sentinel-3]

  primary:
    <<: *redis
    profiles: [sentinel]
    command: redis-server --bind 0.0.0.0 --appendonly yes --appendfsync always
    volumes: [primary:/data]
    networks: { nodes: { ipv4_address: 172.29.77.10 } }

  replica-1: &replica
    <<: *redis
    profiles: [sentinel]
    command: redis-server --bind 0.0.0.0 --appendonly yes --appendfsync always --replicaof primary 6379
    volumes: [replica-1:/data]
    networks: { nodes: { ipv4_address: 172.29.77.11 } }
    depends_on: [primary]

  replica-2:
    <<: *replica
    volumes: [replica-2:/data]
    networks: { nodes: { ipv4_address: 172.29.77.12 } }

  sentinel-1: &sentinel
    <<: *redis
    profiles: [sentinel]
    command:
      - sh
      - -c
      - |
        [ -f sentinel.conf ] || printf 'sentinel %s\n' 'resolve-hostnames yes' 'monitor evenkeel primary 6379 2' \
          'down-after-milliseconds evenkeel 5000' > sentinel.conf
        exec redis-server sentinel.conf --sentinel --bind 0.0.0.0
    healthcheck:
      test: [CMD, redis-cli, -h, 127.0.0.1, -p, '26379', ping]
      interval: 2s
    volumes: [sentinel-1:/data]
    networks: { nodes: { ipv4_address: 172.29.77.21 } }
    depends_on: [primary, replica-1, replica-2]

  sentinel-2:
    <<: *sentinel
    volumes: [sentinel-2:/data]
    networks: { nodes: { ipv4_address: 172.29.77.22 } }

  sentinel-3:
    <<: *sentinel
    volumes: [sentinel-3:/data]
    networks: { nodes: { ipv4_address: 172.29.77.23 } }

  # cluster: two queue-processors with twelve shards on three nodes

  queue-on-cluster:
    <<: *queue-processor
    profiles: [cluster]
    environment:
      <<: *queue-settings
      QUEUE_REDIS_URL: redis://node-1:6379,redis://node-2:6379,redis://node-3:6379
      QUEUE_REDIS_CLUSTER: 'true'
      QUEUE_SHARDS: '12'
      QUEUE_PACE: none
    deploy: { replicas: 2 }
    volumes: []
    networks: [default, nodes]
    ports: ['127.0.0.1:4020-4021:4000']
    depends_on:
      create-cluster: { condition: service_completed_successfully }

  node-1: &node
    <<: *redis
    profiles: [cluster]
    command: redis-server --bind 0.0.0.0 --appendonly yes --appendfsync always --cluster-enabled yes
    volumes: [node-1:/data]
    networks: { nodes: { ipv4_address: 172.29.77.31 } }

  node-2:
    <<: *node
    volumes: [node-2:/data]
    networks: { nodes: { ipv4_address: 172.29.77.32 } }

  node-3:
    <<: *node
    volumes: [node-3:/data]
    networks: { nodes: { ipv4_address: 172.29.77.33 } }

  create-cluster:
    image: redis:7.4-alpine
    user: redis
    profiles: [cluster]
    command:
      - sh
      - -c
      - |
        redis-cli -h node-1 cluster info | grep -q slots_assigned:16384 ||
          redis-cli --cluster create node-1:6379 node-2:6379 node-3:6379 --cluster-yes
    networks: [nodes]
    depends_on:
      node-1: { condition: service_healthy }
      node-2: { condition: service_healthy }
      node-3: { condition: service_healthy }

  # postgres: two titanic-managers on one database

  titanic-on-postgres:
    <<: *titanic-manager
    profiles: [postgres]
    environment:
      <<: *titanic-settings
      TITANIC_DATABASE_URL: postgres://postgres:${POSTGRES_PASSWORD:-evenkeel}@postgres/postgres
    deploy: { replicas: 2 }
    volumes: []
    ports: ['127.0.0.1:4210-4211:4200', '127.0.0.1:5560-5561:5555']
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17-alpine
    user: postgres
    profiles: [postgres]
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-evenkeel}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
    volumes: [postgres:/var/lib/postgresql/data]

networks:
  # Sentinels and cluster nodes know each other by address, so those must outlive a restart.
  nodes:
    internal: true
    ipam:
      config: [{ subnet: 172.29.77.0/24, ip_range: 172.29.77.128/25 }]

volumes:
  data:
  redis:
  primary:
  replica-1:
  replica-2:
  sentinel-1:
  sentinel-2:
  sentinel-3:
  node-1:
  node-2:
  node-3:
  postgres:
