# shellcheck shell=bash
# The guest's first process: serves a folder over NFS, mounts it in several ways, and runs the programs on each.
# Takes the prefix and the setups, and starts in the folder that holds what `run` has compiled.

[ $$ = 1 ] || { echo "guest.bash is only for the kernel that tests/nfs/run starts"; exit 1; }
export PATH=$1/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/run TMPDIR=/run
readonly served=/run/served programs=$PWD/programs
passed=0 failed=0

# `poweroff` belongs to an init system. The kernel halts a moment after it is asked.
trap 'echo o > /proc/sysrq-trigger; sleep 10' EXIT
set -eu

start_server() {
    mount -t proc proc /proc
    mount -t tmpfs tmpfs /run
    mount -t tmpfs tmpfs /var/lib/nfs
    mkdir -p $served /run/{lib,rpcbind} /var/lib/nfs/{sm,sm.bak,v4recovery}
    ln -s /usr/lib/uml/modules /run/lib/modules
    modprobe --dirname /run --ignore-install --all nfsd nfsv3 nfsv4
    ip link set lo up
    hostname localhost
    mount -t nfsd nfsd /proc/fs/nfsd
    mount -t tmpfs tmpfs $served
    touch /var/lib/nfs/etab
    rpcbind
    rpc.statd --no-notify
    exportfs -i -o rw,fsid=0,no_root_squash,no_subtree_check 127.0.0.1:$served
    rpc.mountd
    rpc.nfsd 4
    echo Y | tee /proc/fs/nfsd/v4_end_grace /proc/fs/lockd/nlm_end_grace > /dev/null
}

# client HOST OPTIONS: a mount with a cache of its own. NFS 4 names a folder from the root of what is served.
client() {
    local folder=$served
    [[ $2 == vers=4* ]] && folder=/
    mount.nfs "127.0.0.1:$folder" "/run/$1" -n -o "nosharecache,$2"
}

# To the server, each minor version is another client, so it recalls the delegations of one for the other.
version4() { client a vers=4.2 && client b vers=4.1; }
version3() { client a vers=3 && client b vers=3; }
on_the_server() { mount --bind $served /run/a && client b vers=4.2; }
host_locks() { client a vers=3,nolock && client b vers=3,nolock; }
no_locks() { version3 && preload=$PWD/no_locks.so; }

# Even ranks are on host a, and odd ones on host b.
run_on_hosts() {
    # shellcheck disable=SC2016
    local rank='hosts=ab; host=${hosts:PMI_RANK % 2:1}; hostname $host && cd /run/$host/$0 && exec "$@"'
    timeout --kill-after 5 200 mpiexec -n 3 env LD_PRELOAD="$preload" unshare --uts bash -c "$rank" "$@"
}

start_server
mkdir /run/{a,b}
setups=("${@:2}")
[ ${#setups[@]} -gt 0 ] || setups=(version4 version3 on_the_server host_locks no_locks)
for setup in "${setups[@]}"; do
    preload=
    "$setup"
    for program in "$programs"/*; do
        folder=$(mktemp -d -p $served)
        if SETUP=$setup run_on_hosts "${folder##*/}" "$program" < /dev/null; then
            passed=$((passed + 1))
            echo "passed ${program##*/} ($setup) after $SECONDS s"
        else
            failed=$((failed + 1))
            echo "FAILED ${program##*/} ($setup)"
        fi
    done
    umount /run/{a,b}
done
echo "NFS: $passed passed, $failed failed"
