# A worker that is always on, so that a backlog runs with every laptop closed. It needs namespace.yaml, a hub, and the
# Secret beespace-worker. Set the image in both places, HUB, ORIGIN, and who commits. docs/kubernetes.md has the steps.
apiVersion: v1
kind: Namespace
metadata:
  name: beespace
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: beespace-worker
  namespace: beespace
---
# The worker may do nothing in its own namespace, where the Secret is.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: beespace-worker
  namespace: beespace-pods
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: beespace-worker}
subjects:
  - {kind: ServiceAccount, name: beespace-worker, namespace: beespace}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: beespace-worker
  namespace: beespace
data:
  config.toml: |
    kubernetes_namespace = "beespace-pods"
    kubernetes_image = "beespace"
    remote_tasks = true
    max_tasks = 40
    desktop_notifications = false

    # Each key is read from the Secret when it is needed. Keep a line only for a key that the Secret has.
    [key_commands]
    ANTHROPIC_API_KEY = "cat /secrets/ANTHROPIC_API_KEY"
    GH_TOKEN = "cat /secrets/GIT_TOKEN"
  gitconfig: |
    [user]
    name = Beespace
    email = beespace@example.com
    [credential]
    username = x-access-token
    helper = "!answer() { test $1 != get || echo password=$(cat /secrets/GIT_TOKEN); }; answer"
  start: |
    set -eu
    mkdir -p "$BEESPACE_HOME"
    cat /settings/config.toml >"$BEESPACE_HOME/config.toml"
    cat /settings/gitconfig >"$HOME/.gitconfig"
    [ -d "$HOME/checkout" ] || { rm -rf "$HOME/draft"; git clone "$ORIGIN" "$HOME/draft"; mv "$HOME/draft" "$HOME/checkout"; }
    cd "$HOME/checkout"
    if [ ! -e "$HOME/joined" ]; then
      beespace init --no-hooks --hub "$HUB" --invite "$(cat /secrets/INVITE)"
      : >"$HOME/joined"
    fi
    trap 'beespace hub stop; exit 0' TERM
    while beespace hub start >/dev/null; do
      sleep 30 &
      wait
    done
    exit 1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: beespace-worker
  namespace: beespace
spec:
  serviceName: beespace-worker
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: beespace-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: beespace-worker
    spec:
      serviceAccountName: beespace-worker
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: beespace
          command: [sh, /settings/start]
          env:
            - {name: HUB, value: "https://hub.example.com"}
            - {name: ORIGIN, value: "https://github.com/acme/shop.git"}
            - {name: HOME, value: /data}
            - {name: BEESPACE_HOME, value: /data/beespace}
          resources:
            requests: {cpu: "1", memory: 1G}
            limits: {memory: 4G}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: settings, mountPath: /settings, readOnly: true}
            - {name: secrets, mountPath: /secrets, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: settings, configMap: {name: beespace-worker}}
        - {name: secrets, secret: {secretName: beespace-worker}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 100G}
