# Makes three hosts, alpha, beta and gamma, each with its own network, name and spool folder, and starts their servers.
# The caller is the first process of new PID, mount and network namespaces, so all of it ends with the caller.

declare -A holder
readonly hosts=(alpha beta gamma)

on() { nsenter --target "${holder[$1]}" --net --uts --mount --wd="$PWD" "${@:2}"; }

await() {
    local end=$((SECONDS + 30))
    while [ $SECONDS -lt $end ]; do
        "$@" > /dev/null 2>&1 && return
        sleep 0.1
    done
    echo "gave up waiting for: $*"
    tail ./*.log
    return 1
}

make_hosts() {
    mount -t tmpfs tmpfs /run
    mkdir /run/sshd /run/munge /run/spool
    printf '127.0.0.1 localhost\n10.77.0.1 login\n10.77.0.2 alpha\n10.77.0.3 beta\n10.77.0.4 gamma\n' > hosts
    mount --bind hosts /etc/hosts
    hostname login
    ip link set lo up
    ip link add name switch up type bridge
    ip address add 10.77.0.1/24 dev switch
    local number=2 host
    for host in "${hosts[@]}"; do
        unshare --net --uts --mount sh -c "hostname $host; mount -t tmpfs tmpfs /run/spool; touch $host.up; exec sleep infinity" &
        holder[$host]=$!
        await test -e "$host.up"
        # UCX looks for interfaces in sysfs. The rest of that stays, for the cgroups that Slurm wants.
        on "$host" sh -c 'cd /run/spool; mkdir sys; mount -t sysfs sysfs sys
            for folder in class/net devices/virtual/net; do mount --bind sys/$folder /sys/$folder; done'
        # Every host has the same container bridge, listed first, which leads nowhere.
        on "$host" ip link add name docker0 up type bridge
        ip link add name "to-$host" up master switch type veth peer name eth0 netns "${holder[$host]}"
        on "$host" ip -batch - << END
link set lo up
address add 172.17.0.1/16 dev docker0
link set eth0 up
address add 10.77.0.$number/24 dev eth0
address add fd77::$number/64 dev eth0 nodad
END
        number=$((number + 1))
    done
}

start_sshd() {
    ssh-keygen -q -t ed25519 -N '' -f key
    printf '%s\n' "HostKey $PWD/key" "AuthorizedKeysFile $PWD/key.pub" 'StrictModes no' 'PidFile none' > sshd_config
    echo "* $(cat key.pub)" > known_hosts
    printf '%s\n' "IdentityFile $PWD/key" "UserKnownHostsFile $PWD/known_hosts" 'IdentityAgent none' \
        'KexAlgorithms curve25519-sha256' > ssh_config
    mkdir bin
    printf '#!/bin/sh\nexec /usr/bin/ssh -F %q "$@"\n' "$PWD/ssh_config" > bin/ssh
    chmod +x bin/ssh
    PATH=$PWD/bin:$PATH
    local host
    for host in "${hosts[@]}"; do
        # Hosts that were not switched on together have different clocks.
        local clock=(unshare --time --monotonic 3600 --fork)
        [ "$host" = beta ] && "${clock[@]}" true 2> /dev/null || clock=()
        on "$host" "${clock[@]}" /usr/sbin/sshd -f "$PWD/sshd_config" -E "$PWD/sshd.log"
    done
    await ssh gamma true
}

start_slurm() {
    export SLURM_CONF=$PWD/slurm.conf
    cat > slurm.conf << END
ClusterName=test
SlurmctldHost=login
SlurmUser=root
StateSaveLocation=/run/spool
SlurmdSpoolDir=/run/spool
SlurmdPidFile=/run/spool/slurmd.pid
TmpFS=/run/spool
SlurmctldLogFile=$PWD/slurmctld.log
SlurmdLogFile=$PWD/slurmd.log
ProctrackType=proctrack/linuxproc
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SchedulerParameters=bf_interval=1
ReturnToService=2
SrunPortRange=20000-20999
TaskProlog=$PWD/prolog
GresTypes=gpu
NodeName=alpha,beta,gamma CPUs=4 RealMemory=100 Gres=gpu:2
PartitionName=all Nodes=ALL Default=YES
END
    # Slingshot's plugin gives each step a network of its own, and names it so.
    printf '#!/bin/sh\necho "export SLINGSHOT_VNIS=${SLURM_STEP_ID-batch}"\n' > prolog
    chmod +x prolog
    # Slurm takes any device for a GPU.
    mknod /run/gpu0 c 1 3 && mknod /run/gpu1 c 1 5
    echo 'Name=gpu File=/run/gpu[0-1]' > gres.conf
    mungekey --keyfile munge.key
    munged --force --key-file munge.key --log-file munged.log --seed-file munge.seed 2>> munged.log
    slurmctld -c
    local host
    for host in "${hosts[@]}"; do on "$host" slurmd; done
    await sh -c 'test "$(sinfo --noheader --states idle --format %D)" = 3'
}
