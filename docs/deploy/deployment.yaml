# `serve` in a service cluster. Change the image, the export and the synced kinds.
# The Secret kcp-kubeconfig holds, under the key kubeconfig, a user of kcp with the role in ../rights.md.
# Its server may be the front-proxy. If kcp has several shards, see "Behind a front-proxy" there.
apiVersion: v1
kind: Namespace
metadata: {name: kcp-metrics}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: kcp-metrics, namespace: kcp-metrics}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kcp-metrics}
rules:
  - {apiGroups: [syncagent.kcp.io], resources: [publishedresources], verbs: [list, watch]}
  - {apiGroups: [example.com], resources: [widgets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kcp-metrics}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kcp-metrics}
subjects:
  - {kind: ServiceAccount, name: kcp-metrics, namespace: kcp-metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: kcp-metrics, namespace: kcp-metrics}
spec:
  # Two would each count every change.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: kcp-metrics}
  template:
    metadata:
      labels: {app.kubernetes.io/name: kcp-metrics}
    spec:
      serviceAccountName: kcp-metrics
      containers:
        - name: serve
          # Push the image of a release, or that of `make image`, to your registry.
          image: example.com/kcp-metrics:dev
          args:
            - serve
            - --kubeconfig=/kcp/kubeconfig
            - --export=root:provider:example.com
            - --service-context=in-cluster
            - --listen=:9477
          ports:
            - {name: metrics, containerPort: 9477}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            readOnlyRootFilesystem: true
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: kcp, mountPath: /kcp, readOnly: true}
      volumes:
        - name: kcp
          secret: {secretName: kcp-kubeconfig}
---
apiVersion: v1
kind: Service
metadata: {name: kcp-metrics, namespace: kcp-metrics}
spec:
  selector: {app.kubernetes.io/name: kcp-metrics}
  # While it is not ready, its metrics tell which source is down.
  publishNotReadyAddresses: true
  ports:
    - {name: metrics, port: 9477}
