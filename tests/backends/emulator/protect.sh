#!/bin/sh
# Confines the tenant with the most memory traffic to two ways, and keeps everyone else off them.
set -eu
cd /sys/fs/resctrl
for tenant in web scan; do
  mkdir "mon_groups/$tenant" && cat "$WAYLAB_TENANTS/$tenant/pid" >"mon_groups/$tenant/tasks"
done
until [ "$(cat mon_groups/scan/mon_data/*/mbm_total_bytes)" -gt 500000000 ]; do sleep 0.1; done
loudest=$(grep . mon_groups/*/mon_data/*/mbm_total_bytes | sort -t: -k2 -n | tail -n 1 | cut -d/ -f2)
mkdir loud && echo L3:0=003 >loud/schemata && echo L3:0=7fc >schemata
cat "$WAYLAB_TENANTS/$loudest/pid" >loud/tasks
exec sleep 600
