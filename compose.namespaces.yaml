# Lets Waggle give each command a /tmp, a /proc and a loopback network of its own, which many test suites need.
# To use it, put COMPOSE_FILE=compose.yaml:compose.namespaces.yaml in .env. docs/guides/deploy.md says what it costs.

services:
  worker: &allow-namespaces
    security_opt: ["seccomp=unconfined", "apparmor=unconfined", "systempaths=unconfined"]
    # This has an effect only under rootless Docker, where the user is the container's root.
    cap_add: [SETFCAP]
  verifier: *allow-namespaces
