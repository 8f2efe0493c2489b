object:
  apiVersion: v1
  kind: Service
  spec:
    selector: {app: db}
    ports: [{name: sql, port: 5432}, {name: dns, port: 53, protocol: UDP, targetPort: dns}]
refused:
- {/spec/clusterIP: None}
allowed:
- {/spec/type: NodePort}
- {/spec/ports/0/port: 5433}
- {/spec/ipFamilyPolicy: PreferDualStack}
- {/spec/externalIPs: [192.0.2.1, 192.0.2.2], /spec/trafficDistribution: PreferClose}
- {/spec/type: ExternalName, /spec/externalName: db.example}
---
object:
  apiVersion: v1
  kind: Service
  spec:
    type: LoadBalancer
    externalTrafficPolicy: Local
    loadBalancerClass: example.com/edge
    sessionAffinity: ClientIP
    ipFamilyPolicy: PreferDualStack
    selector: {app: web}
    ports: [{port: 443}]
refused:
- {/spec/loadBalancerClass: example.com/core}
- {/spec/healthCheckNodePort: 30007}
- {/spec/ipFamilyPolicy: null}
- {/spec/clusterIP: 10.96.0.9, /spec/clusterIPs: [10.96.0.9]}
allowed:
- {/spec/sessionAffinity: None}
- {/spec/externalTrafficPolicy: Cluster}
- {/spec/ports/0/nodePort: 30008, /spec/loadBalancerSourceRanges: [192.0.2.0/24, 198.51.100.0/24]}
- {/spec/type: ClusterIP, /spec/loadBalancerClass: null, /spec/externalTrafficPolicy: null}
---
object:
  apiVersion: v1
  kind: Service
  spec: {clusterIP: None, ports: [{port: 5432}]}
refused:
- {/spec/clusterIP: null}
---
object:
  apiVersion: v1
  kind: Service
  spec: {ipFamilies: [IPv4], selector: {app: db}, ports: [{port: 5432}]}
refused:
- {/spec/ipFamilies: [IPv6]}
---
object:
  apiVersion: v1
  kind: Endpoints
  subsets:
  - addresses: [{ip: 192.0.2.1, hostname: a}, {ip: 192.0.2.2, targetRef: {kind: Pod, name: b}}]
    notReadyAddresses: [{ip: 192.0.2.3}]
    ports: [{name: sql, port: 5432}, {name: web, port: 80}]
---
object:
  apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  addressType: IPv4
  endpoints: [{addresses: [192.0.2.1], conditions: {ready: true}, hints: {forZones: [{name: a}, {name: b}]}}, {addresses: [192.0.2.2]}]
  ports: [{port: 5432}]
refused:
- {/addressType: IPv6, /endpoints: [{addresses: ["2001:db8::1"]}]}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: Ingress
  spec:
    tls: [{secretName: web, hosts: [a.example, b.example]}]
    rules:
    - host: a.example
      http:
        paths:
        - {path: /api, pathType: Prefix, backend: {service: {name: api, port: {number: 80}}}}
        - {path: /, pathType: Prefix, backend: {resource: {apiGroup: example.com, kind: Bucket, name: site}}}
    - host: b.example
allowed:
- {/spec/rules/0/http/paths/0/backend/service/port: {name: web}}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: IngressClass
  spec: {controller: example.com/edge, parameters: {kind: Settings, name: edge}}
refused:
- {/spec/controller: example.com/core}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  spec:
    podSelector: {matchLabels: {app: db}}
    ingress:
    - from: [{namespaceSelector: {}, podSelector: {matchLabels: {app: web}}}, {ipBlock: {cidr: 192.0.2.0/24, except: [192.0.2.0/28]}}]
      ports: [{port: 5432}, {port: 6000, endPort: 6010, protocol: UDP}]
    egress: [{}]
allowed:
- {/spec/egress: null}
- {/spec/ingress/0/from/0/namespaceSelector: null}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: IPAddress
  metadata: {name: 192.0.2.9}
  spec: {parentRef: {group: example.com, resource: gateways, name: edge}}
refused:
- {/spec/parentRef/name: core}
---
object:
  apiVersion: networking.k8s.io/v1
  kind: ServiceCIDR
  spec: {cidrs: [198.51.100.0/28]}
refused:
- {/spec/cidrs: [198.51.100.16/28]}
allowed:
- {/spec/cidrs/1: "2001:db8:1::/112"}
