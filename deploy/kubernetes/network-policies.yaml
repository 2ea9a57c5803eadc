# Nothing is allowed but what is listed here. Label other namespaces to let them in:
#
#   baton/client=true        may call the gateway: your ingress controller's, and those of your own programs
#   baton/monitoring=true    may read /metrics, and is sent traces
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: every-pod
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { baton/monitoring: "true" }
      ports: [{ port: 18789 }]
  egress:
    # DNS, at any address. A node-local resolver (NodeLocal DNSCache, GKE's Cloud DNS) is no pod that a selector could
    # match, and its address differs from cluster to cluster.
    - ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }]
    - to:
        - podSelector:
            matchLabels: { app.kubernetes.io/name: session-registry }
      ports: [{ port: 18789 }]
    - to:
        - namespaceSelector:
            matchLabels: { baton/monitoring: "true" }
      ports: [{ port: 4317 }, { port: 4318 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gateway
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: gateway }
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: { baton/client: "true" }
      ports: [{ port: 18789 }]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: session-registry
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: session-registry }
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - { key: app.kubernetes.io/name, operator: In, values: [gateway, subagent-runner, channel-adapter] }
      ports: [{ port: 18789 }]
  egress:
    # The database or PgBouncer, inside the cluster or outside it.
    - ports: [{ port: 5432 }, { port: 6432 }]
---
# Providers, chat platforms and the web, but no private network and no cloud's metadata service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: internet
spec:
  podSelector:
    matchExpressions:
      - { key: app.kubernetes.io/name, operator: In, values: [subagent-runner, channel-adapter] }
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock:
            cidr: 2000::/3
      ports: [{ port: 443 }, { port: 80 }]
