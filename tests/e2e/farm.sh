# A task farm full of wildcards and polling replays clean 20 times out of 20 on each library.
source "$(dirname "$0")/harness.sh"
for library in debian-mpich debian-openmpi; do
    use $library
    compile programs/farm.c
    record trace 5 ./farm
    check 0 trace
    for _ in {1..10}; do
        expect_clean_everywhere trace
    done
done
