# A team's hub, on SQLite. Set its image and BEESPACE_URL, and put an Ingress with TLS in front of the Service.
# docs/kubernetes.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: beespace
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Service
metadata:
  name: beespace-hub
  namespace: beespace
spec:
  selector:
    app.kubernetes.io/name: beespace-hub
  ports:
    - {name: http, port: 8420}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: beespace-hub
  namespace: beespace
spec:
  serviceName: beespace-hub
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: beespace-hub
  template:
    metadata:
      labels:
        app.kubernetes.io/name: beespace-hub
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: hub
          image: beespace
          command: [beespace, serve, --host, 0.0.0.0]
          env:
            - {name: BEESPACE_URL, value: "https://hub.example.com"}
            - {name: HOME, value: /data}
          ports:
            - {name: http, containerPort: 8420}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 250m, memory: 300M}
            limits: {memory: 1G}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10G}
