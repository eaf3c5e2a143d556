# An installed tree, the tarball and the .deb's files each run the main job for a user who cannot see the checkout.
source "$(dirname "$0")/harness.sh"
version=$(mpireplay --version | cut -d' ' -f2)
cmake --install "$build" --component Unspecified --prefix installed >/dev/null
run 0 cpack --config "$build/CPackConfig.cmake" -B packages
mkdir tarball
tar -xf packages/mpireplay-"$version"-linux-*.tar.gz -C tarball --strip-components 1
dpkg-deb --extract packages/mpireplay_"$version"_*.deb deb
diff <(cd installed && find . | sort) <(cd tarball && find . | sort) || fail "the tarball has other files"
diff <(cd installed && find . | sort) <(cd deb/usr && find . | sort) || fail "the .deb has other files"

run 0 dpkg-deb --field packages/*.deb Depends
for package in libc6 libdw1 libunwind8 libzstd1; do
    expect_text "\\b$package\\b"
done
! grep -i mpi out || fail "the .deb depends on an MPI library"

for library in mpich openmpi; do
    use debian-$library
    mkdir $library
    (cd $library && compile programs/plain.c && compile programs/faults.c)
done
cp "$tests/install/main-job" .
chmod -R a+rX .
chmod 1777 tmp
[[ $TEST_ISOLATED == no ]] || for folder in "$build" "${tests%/*}"; do
    [[ $scratch == "$folder"/* ]] || mount -t tmpfs tmpfs "$folder"
done

# The root of a user namespace has no other user to become, and is an ordinary one already.
as_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
"${as_user[@]}" true 2>/dev/null || as_user=(unshare --map-user 65534 --map-group 65534)
((EUID == 0)) || as_user=()
main_job() {
    run 0 "${as_user[@]}" env HOME="$TMPDIR" PATH="$PWD/$1/bin:/usr/bin:/bin" ./main-job "$PWD/$2" "mpiexec.$2" "${@:3}"
}
main_job installed mpich
main_job tarball mpich mpiexec.openmpi
main_job deb/usr openmpi
