# The main job works as typed after an install, and after the installed tree has been moved.
source "$(dirname "$0")/harness.sh"
# Naming the component spares the manifest of a real install, which may belong to root.
cmake --install "$build" --component Unspecified --prefix first >/dev/null
mv first 'the prefix'
export PATH=$PWD/'the prefix'/bin:${PATH#*:}

# Into the usual prefix, the library is found by its name alone. A private view of the system keeps that clean.
if [[ $TEST_ISOLATED == yes ]] && mkdir upper work && mount -t overlay overlay -o lowerdir=/etc,upperdir=upper,workdir=work /etc; then
    mount -t tmpfs tmpfs /usr/local/lib
    mount -t tmpfs tmpfs /usr/local/bin
    mount -t tmpfs tmpfs /usr/local/share
    mount -t tmpfs tmpfs /var/cache
    cmake --install "$build" --component Unspecified --prefix /usr/local >/dev/null
else
    export LD_LIBRARY_PATH=$PWD/'the prefix'/lib
fi

use debian-openmpi
compile programs/plain.c
mv plain app
run 0 mpirun.openmpi -x LD_PRELOAD=librecord.so -n 4 ./app
cd app-*
run 0 mpireplay trace.otf2
expect_text '^clean: 4 ranks'
for library in openmpi mpich; do
    run 0 mpirun.$library -n 4 mpireplay trace.otf2
    [[ $(grep -c '^clean: 4 ranks' out) == 1 ]] || fail "expected one report"
    expect_text "^replayed on $([[ $library == mpich ]] && echo MPICH || echo Open MPI)"
done
cd ..
run 0 mpitrace record -o again -- mpirun.openmpi -n 4 ./app
check 0 again
