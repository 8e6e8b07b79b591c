# On top of compose.yaml: NATS as a cluster of three nodes.

x-node: &node
  extends: {file: compose.yaml, service: nats}
  restart: "no"

x-routes:
  - &listen --cluster=nats://0.0.0.0:6222
  - &routes --routes=nats://nats:6222,nats://nats2:6222,nats://nats3:6222

x-client: &client
  environment:
    WAGGLE_NATS: nats:4222,nats2:4222,nats3:4222

services:
  nats:
    restart: "no"
    command: [--name=nats, --store_dir=/store/1, --cluster_name=waggle, *listen, *routes]
  nats2:
    <<: *node
    command: [--name=nats2, --store_dir=/store/2, --cluster_name=waggle, *listen, *routes]
  nats3:
    <<: *node
    command: [--name=nats3, --store_dir=/store/3, --cluster_name=waggle, *listen, *routes]
  coordinator: *client
  worker: *client
  verifier: *client
