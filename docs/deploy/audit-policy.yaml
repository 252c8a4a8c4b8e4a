# One line for each finished request, with no bodies.
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules:
- level: None
  nonResourceURLs: [/healthz*, /livez*, /readyz*, /metrics]
- level: Metadata
