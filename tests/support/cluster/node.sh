#!/bin/bash
# Starts the cluster, in the folder that `main.py` has made, as the root of a user namespace.
# It leaves there two kubeconfigs: `admin`, and `worker`, which has only the Role that deploy/namespace.yaml gives.
set -eu
folder=$PWD
export PATH=$folder/programs/bin:$folder/programs/debian/usr/bin:$PATH KUBECONFIG=$folder/admin HOME=$folder
for private in /run /var/lib /var/log; do
  mount -t tmpfs tmpfs "$private"
done
mount --make-rshared /
mkdir logs cni networks
mkdir -m 777 volume

start() {
  "$@" >"logs/$1.log" 2>&1 &
}

await() {
  for _ in $(seq 900); do
    "$@" >/dev/null 2>&1 && return
    sleep 0.2
  done
  echo "This never succeeded: $*" >&2
  tail -n 12 logs/*.log | cut -c 1-400 >&2
  exit 1
}

write_kubeconfig() {
  cat >"$1" <<END
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://127.0.0.1:6443", certificate-authority: $folder/certs/apiserver.crt}}]
users: [{name: test, user: {token: "$2"}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
END
}

openssl genrsa -out accounts.key 2048 2>/dev/null
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
write_kubeconfig admin "$token"
start etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
  --listen-peer-urls http://127.0.0.1:2380
# With its watch cache, the API server needs a newer etcd. Services get loopback addresses, and nothing answers there.
start kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certs --bind-address 127.0.0.1 \
  --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 127.1.0.0/24 \
  --watch-cache=false --token-auth-file tokens.csv --authorization-mode RBAC \
  --service-account-issuer https://localhost --service-account-key-file accounts.key \
  --service-account-signing-key-file accounts.key

# A pod has only loopback. The runtime insists on an address, so this plugin reports one.
cp programs/debian/usr/lib/cni/loopback cni/
cat >cni/nothing <<'END'
#!/bin/sh
cat >/dev/null
[ "$CNI_COMMAND" != ADD ] || echo '{"cniVersion": "0.4.0", "interfaces": [{"name": "eth0", "sandbox": "'$CNI_NETNS'"}],
  "ips": [{"version": "4", "interface": 0, "address": "127.0.0.2/8"}]}'
END
chmod +x cni/nothing
echo '{"cniVersion": "0.4.0", "name": "test", "plugins": [{"type": "nothing"}]}' >networks/test.conflist
cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/bare:test"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = {bin_dir = "$folder/cni", conf_dir = "$folder/networks"}
END
start containerd --config containerd.toml

await kubectl get --raw /readyz
chmod -R a+rX certs
start kube-controller-manager --kubeconfig admin --leader-elect=false --secure-port 0 \
  --service-account-private-key-file accounts.key --root-ca-file certs/apiserver.crt --flex-volume-plugin-dir /run/flex
start kube-scheduler --kubeconfig admin --leader-elect=false --secure-port 0
await test -e images.tar
await ctr -n k8s.io images import images.tar
rm images.tar

# This kubelet asks for no login, which is safe only where nothing else can reach it.
cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
address: 127.0.0.1
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
featureGates: {KubeletInUserNamespace: true}
cgroupsPerQOS: false
enforceNodeAllocatable: []
makeIPTablesUtilChains: false
resolvConf: ""
failSwapOn: false
volumePluginDir: /run/flex
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
END
start kubelet --config kubelet.yaml --kubeconfig admin --hostname-override 127.0.0.1

kubectl apply -f deploy/namespace.yaml >/dev/null
kubectl -n beespace-pods create serviceaccount worker >/dev/null
kubectl -n beespace-pods create rolebinding worker --role beespace-worker --serviceaccount beespace-pods:worker >/dev/null
write_kubeconfig worker "$(kubectl -n beespace-pods create token worker --duration 24h)"
await kubectl wait --for=condition=Ready node/127.0.0.1 --timeout=0
await kubectl -n beespace-pods get serviceaccount default
touch ready
wait
