#!/bin/sh
# The life of a guest that was made from an image. The first argument names one of the functions
# at the end. The host keeps a guest by writing a number of seconds to $kept.
# shellcheck disable=SC2086 # lists of words are meant to split
set -eu
here=/opt/beacon-sandbox
kept=$here/kept
relay="/usr/bin/python3 -I -S $here/relay.py"
systemd="/usr/lib/systemd/systemd --system --unit=multi-user.target"
export PATH=/usr/sbin:/usr/bin:/sbin:/bin

# Serves the host on stdin and stdout for $1 seconds at most. A shell reaps orphans while it waits.
serve() {
    timeout -s KILL "$1" $relay || :
    if [ -s $kept ]; then sleep "$(cat $kept)" > /dev/null || :; fi
}

own_cgroups() {
    umount -l /sys/fs/cgroup 2> /dev/null || :
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
}

# A container's PID 1. It ends with the link, so that nothing outlives a killed host.
container() {
    serve "$1"
}

container_with_systemd() {
    exec 3<&0
    (serve "$1"; halt_systemd) <&3 3<&- &
    exec $systemd < /dev/null > /dev/null 2>&1 3<&-
}

halt_systemd() {
    # It would first wait for whatever ignores SIGTERM.
    kill -9 -1 2> /dev/null || :
    # SIGRTMIN+13, which is lost on a systemd that is still starting.
    while kill -47 1; do sleep 0.2 || :; done
}

# Docker mounts cgroups read-only. The right to mount them again is given up before anything else runs.
container_with_cgroups() {
    own_cgroups
    exec setpriv --bounding-set -sys_admin --inh-caps -sys_admin "$0" container_with_systemd "$1"
}

# Another link to a kept container.
container_link() {
    exec setpriv --bounding-set -sys_admin --inh-caps -sys_admin $relay
}

# A cloud sandbox's entry point. The service's own timeout bounds it.
sandbox() {
    until [ -s $kept ]; do sleep 1; done
    sleep "$(cat $kept)"
}

# The same on a virtual machine, whose PID 1 is not ours to choose.
sandbox_with_systemd() {
    unshare --mount --pid --fork --kill-child "$0" nested_cgroup &
    until [ -s $kept ]; do
        kill -0 $!
        sleep 1
    done
    sleep "$(cat $kept)"
}

nested_cgroup() {
    own_cgroups
    mkdir /sys/fs/cgroup/guest
    echo 0 > /sys/fs/cgroup/guest/cgroup.procs
    exec unshare --cgroup "$0" nested_init
}

nested_init() {
    read -r outer_pid _ < /proc/self/stat
    own_cgroups
    mount -t proc proc /proc
    mount -t tmpfs -o mode=755 tmpfs /run
    echo "$outer_pid" > $here/init
    exec env -i container=other $systemd < /dev/null > /dev/null 2>&1
}

sandbox_link() {
    exec $relay
}

sandbox_with_systemd_link() {
    timeout 30 sh -c "until [ -s $here/init ]; do sleep 0.02; done" || {
        echo "systemd did not get its namespaces" >&2
        exit 1
    }
    exec nsenter --target "$(cat $here/init)" --mount --pid --cgroup $relay
}

"$@"
