# fresh-system.sh BUILD readme|packages|mpich|openmpi|home|aarch64
# Installs the last commit as the manual says, in a new Debian root. Needs root, and a network for the packages.
export TEST_ISOLATED=no # only the steps that run MPI are cut off
source "$(dirname "$0")/harness.sh"
part=$1 limit=1500 release=bookworm
((EUID == 0)) || skip "debootstrap needs root"
if [[ $part == home ]]; then
    release=bullseye
    command -v micromamba >/dev/null || skip "micromamba is not installed"
fi

# enter USER COMMAND [UNSHARE_OPTION...]: in a chroot there would be no user namespaces, hence pivot_root.
enter() {
    # shellcheck disable=SC2016
    run 0 unshare --mount --pid --fork --kill-child --uts "${@:3}" bash -ec '
        hostname localhost
        [[ $3 != --net ]] || ip link set lo up
        mount --bind root root
        cd root
        mount --rbind /dev dev
        mount --rbind /sys sys
        mount -t tmpfs tmpfs dev/shm
        mount -t proc proc proc
        pivot_root . mnt
        hash -r
        umount --lazy /mnt
        su - "$1" -c "set -eo pipefail; $2"' - "$@"
}

as_root() {
    enter root "$1"
}

as_user() {
    enter user "$1"
}

offline() {
    enter user "export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_plm_rsh_agent=false; $1" --net
}

apt_get() {
    as_root "DEBIAN_FRONTEND=noninteractive apt-get -y -qq --no-install-recommends $*"
}

# main_job MPI [OTHER_LAUNCHER]: $commands is where they are, if that is not on PATH.
main_job() {
    offline "${commands:+PATH=$commands:\$PATH} /opt/main-job /opt/$1 mpiexec.$1 ${2:-}"
    cat out
}

# Leaves the packages in /opt, and neither source nor build tree.
build_packages() {
    git clone -q "$tests/.." source
    run 0 cmake -S source -B source/build -DMPIREPLAY_STATIC_OTF2=ON
    run 0 cmake --build source/build --parallel "$(nproc)" --target package
    cp source/build/*.{deb,tar.gz} root/opt
    rm -rf source
}

# The commands under a heading of docs/installing.md, without their comments.
documented() {
    awk -v heading="## $1" '/^## / { here = $0 == heading } /^```/ { code = !code; next } here && code' \
        "$tests/../docs/installing.md" | sed 's/  # .*//'
}

run 0 unshare --mount debootstrap --variant=minbase $release root
echo '127.0.0.1 localhost' >root/etc/hosts
as_root 'useradd --create-home --shell /bin/bash user'
git clone -q --bare "$tests/.." root/opt/mpireplay.git
cp "$tests/install/main-job" root/opt
as_root 'chown -R user /opt'

# compile_for MPI: inside the root, whose C library may be older than ours.
compile_for() {
    cp "$tests"/programs/{common.h,plain.c,faults.c} root/opt
    as_user "mkdir /opt/$1; for name in plain faults; do mpicc.$1 -w -g -D_GNU_SOURCE /opt/\$name.c -o /opt/$1/\$name; done"
}

case $part in
readme)
    apt_get install sudo
    echo 'user ALL=(ALL) NOPASSWD: ALL' >root/etc/sudoers.d/user
    git clone -q "$tests/.." root/home/user/mpireplay
    as_root 'chown -R user /home/user'
    # Each command first does its downloading, so that its MPI jobs can run with no network.
    as_user 'mpireplay/tools/install-dependencies'
    offline 'cd mpireplay; tools/quickstart'
    [[ $(grep -c '^crash: .* MPI_Reduce' out) == 2 ]] || fail "expected the crash from check, and again from a replay"
    expect_text '^clean: 2 ranks'
    compile_for openmpi
    as_user 'sudo cmake --install mpireplay/build'
    main_job openmpi mpiexec.mpich
    as_user 'cd mpireplay; tests/run --show-only'
    offline "cd mpireplay; tests/run -R '^(unit/|installed|packages|manual|calls/.*/collectives)'"
    [[ $(grep -c '^100% tests passed' out) == 2 ]] || fail "expected two runs of ctest"
    ! grep Skipped out || fail "a test was skipped"
    grep 'tests passed' out
    ;;
packages)
    build_packages
    for library in mpich openmpi; do
        use debian-$library
        mkdir root/opt/$library
        (cd root/opt/$library && compile programs/plain.c && compile programs/faults.c)
    done
    # First the tarball, with only what the manual says that it needs.
    as_root "$(documented 'A tarball' | sed -n 's/^sudo apt install/apt-get -y -qq --no-install-recommends install/p') mpich"
    as_user "cp /opt/*.tar.gz .; $(documented 'A tarball' | grep '^tar '); mv mpireplay-*/ moved"
    commands=/home/user/moved/bin main_job mpich
    as_root 'apt-mark auto "lib*" mpich'
    apt_get autoremove
    as_root 'apt-get -y -qq install /opt/*.deb'
    [[ -z $(find root/usr -name 'libmpi*') ]] || fail "the .deb brought an MPI library"
    apt_get install openmpi-bin
    main_job openmpi
    offline 'mpirun -x LD_PRELOAD=librecord.so -n 3 /opt/openmpi/plain; mpitrace check plain-*'
    expect_text '^clean: 3 ranks'
    apt_get install mpich
    main_job mpich mpiexec.openmpi
    apt_get purge mpireplay
    [[ -z $(find root/usr -name '*mpireplay*' -o -name 'mpitrace*' -o -name 'librecord*') ]] || fail "files are left"
    ;;
mpich | openmpi)
    apt_get install git
    as_user 'git clone file:///opt/mpireplay.git'
    as_root "/home/user/mpireplay/tools/install-dependencies $part"
    [[ $(find root/usr/bin -name mpiexec.mpich -o -name mpiexec.openmpi) == root/usr/bin/mpiexec.$part ]] ||
        fail "expected $part alone"
    as_user "cd mpireplay; $(documented 'From source' | grep '^cmake '); cd; rm -rf mpireplay"
    compile_for "$part"
    main_job "$part"
    ;;
home)
    # What a cluster has: an MPI, and no package of ours.
    apt_get install git xz-utils mpich libmpich-dev gcc libc6-dev
    compile_for mpich
    install -D -m 644 {,root}/etc/ssl/certs/ca-certificates.crt
    cp "$(command -v micromamba)" root/usr/local/bin
    sed 's/^deb/deb-src/; s/bullseye/bookworm/' root/etc/apt/sources.list >root/etc/apt/sources.list.d/source.list
    apt_get update
    as_user 'apt-get source --download-only otf2; tar -xf otf2_*.orig.tar.*; git clone file:///opt/mpireplay.git'
    as_user "$(documented 'In your home folder, without root'); cd; rm -rf mpireplay otf2*"
    main_job mpich
    newest=$(objdump -T root/home/user/.local/{bin/mpi*,lib/librecord.so} | grep -o 'GLIBC_[0-9.]*' | sort -V | tail -1)
    [[ $newest == GLIBC_2.28 ]] || fail "the build needs $newest"
    ;;
aarch64)
    as_root 'dpkg --add-architecture arm64'
    apt_get update
    apt_get install git make cmake gcc-aarch64-linux-gnu qemu-user pkgconf:arm64 \
        lib{c6,otf2-trace,xxhash,unwind,dw,elf,jansson,zstd,archive,cmocka}-dev:arm64
    # Only the headers are wanted; these packages depend on compilers that run on the other machine.
    # shellcheck disable=SC2016
    as_root 'apt-get download libmpich-dev:arm64 libopenmpi-dev:arm64; for file in *.deb; do dpkg-deb -x $file mpi; done
        cp -r mpi/usr/lib mpi/usr/include /usr'
    as_user "git clone file:///opt/mpireplay.git; cd mpireplay
        CC=aarch64-linux-gnu-gcc PKG_CONFIG=aarch64-linux-gnu-pkg-config cmake -B build -DCMAKE_SYSTEM_NAME=Linux \
            -DCMAKE_CROSSCOMPILING_EMULATOR=qemu-aarch64 -DMPIREPLAY_TESTS=ON -DMPIREPLAY_WERROR=ON
        cmake --build build --parallel $(nproc) --target mpireplay mpitrace record yield node unit-tests
        ctest --test-dir build --output-on-failure -R unit/"
    expect_text '^100% tests passed'
    # Traces that were recorded on x86-64 must read alike.
    for trace in short-buffer flipped-bit both-send-first; do
        run 1 mpitrace check "$tests/../traces/$trace"
        mv out wanted
        as_user "qemu-aarch64 mpireplay/build/bin/mpitrace check mpireplay/traces/$trace || ((\$? == 1))"
        diff <(grep -v '^next:' wanted) <(grep -v '^next:' out) || fail "$trace reads otherwise"
    done
    ;;
*) fail "no such part: $part" ;;
esac
