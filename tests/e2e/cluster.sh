# For tests that need real hosts. Sourced after the harness, it makes node1, node2 and node3: network namespaces on a
# bridge, each with its own name, boot id, System V memory and ./local folder. They are reached by a stand-in for ssh,
# which like ssh passes no variables on. CLOCK_SKEW is an hour for each node after the first, in turn ahead and behind.
# shellcheck shell=bash disable=SC2034,SC2154
[[ $TEST_ISOLATED == yes ]] || skip "cannot make namespaces"
mount -t tmpfs tmpfs /run
hostname head
printf '127.0.0.1 localhost\n192.0.2.9 head\n' >etc-hosts
ip link add name bridge0 up type bridge || skip "cannot make a bridge"
ip address add 192.0.2.9/24 dev bridge0
skews=(- 0 3600 -3600)
mkdir local
for i in 1 2 3; do
    echo "192.0.2.$i node$i" >>etc-hosts
    mkdir -p "node$i/local" "node$i/tmp"
    cp /proc/sys/kernel/random/uuid "node$i/boot_id"
    echo "${skews[i]}" >"node$i/skew"
    ip netns add "node$i"
    ip link add name "port$i" up master bridge0 type veth peer name eth0 netns "node$i"
    ip -netns "node$i" -batch - <<<"address add 192.0.2.$i/24 dev eth0
link set eth0 up
link set lo up"
done
mount --bind etc-hosts /etc/hosts

cat >remote-shell <<SCRIPT
#!/bin/bash
while [[ \$1 == -* ]]; do shift; done
node=$PWD/\$1
exec ip netns exec "\$1" unshare --uts --ipc env -i PATH="$PATH" HOME="$PWD" TMPDIR="\$node/tmp" CLOCK_SKEW="\$(<"\$node/skew")" sh -c \\
    "hostname \$1 && mount --bind \$node/local $PWD/local && mount --bind \$node/boot_id /proc/sys/kernel/random/boot_id && { \${*:2}
}"
SCRIPT
chmod +x remote-shell

unset HYDRA_IFACE
export OMPI_MCA_plm_rsh_agent=$PWD/remote-shell OMPI_MCA_plm_rsh_no_tree_spawn=1 OMPI_MCA_hwloc_base_binding_policy=none
export OMPI_MCA_btl_tcp_if_include=192.0.2.0/24 OMPI_MCA_oob_tcp_if_include=192.0.2.0/24 OMPI_MCA_mpi_yield_when_idle=1
export HYDRA_LAUNCHER=ssh HYDRA_LAUNCHER_EXEC=$PWD/remote-shell

# spread RANKS: from now on, jobs have that many on each host.
spread() {
    use "$mpi"
    mpiexec+=("$([[ $mpi == *openmpi* ]] && echo --host || echo -hosts)" "node1:$1,node2:$1,node3:$1")
}

bytes_received_by() {
    ip -json -statistics -netns "$1" link show eth0 | jq '.[0].stats64.rx.bytes'
}
