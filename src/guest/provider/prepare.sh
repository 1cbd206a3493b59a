#!/bin/sh
# Turns a base image into a guest's. A base that has every program needs no network.
# shellcheck disable=SC2086 # lists of words are meant to split
set -eu

missing=
for need in /usr/bin/python3:python3 /usr/lib/systemd/systemd:systemd /etc/ssl/certs/ca-certificates.crt:ca-certificates \
    bash:bash curl:curl git:git jq:jq mount:mount ps:procps rg:ripgrep runuser:util-linux setpriv:util-linux sudo:sudo \
    tar:tar useradd:passwd; do
    [ -e "${need%:*}" ] || command -v "${need%:*}" > /dev/null || missing="$missing ${need#*:}"
done
if [ -n "$missing" ]; then
    command -v apt-get > /dev/null || {
        echo "the base image has no apt-get, and lacks:$missing" >&2
        exit 1
    }
    apt-get update
    DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends $missing
    rm -rf /var/lib/apt/lists/*
fi

sed -i -E '/^(agent|[^:]*:[^:]*:1001):/d' /etc/passwd /etc/group
groupadd --gid 1001 agent
useradd --uid 1001 --gid 1001 --home-dir /home/agent --no-create-home --shell /bin/bash agent
mkdir -p /home/agent/.local/bin
chown -R agent: /home/agent

# As in a native guest, systemd boots to an empty target and starts only what Beacon installs.
rm -rf /usr/lib/systemd/system/* /usr/lib/systemd/system-generators/* /etc/systemd/system/*
mkdir -p /etc/systemd/system
printf '[Unit]\nDescription=Initialised\n' > /etc/systemd/system/sysinit.target
printf '[Unit]\nDescription=Running\nAllowIsolate=yes\n' > /etc/systemd/system/multi-user.target
printf 'auth sufficient pam_rootok.so\nsession required pam_permit.so\n' > /etc/pam.d/runuser
printf 'passwd: files\ngroup: files\nhosts: files dns\n' > /etc/nsswitch.conf
