import { PRELUDE } from './scripts.js';

/**
 * Says whether every etcd member, mds and copyset is well. It finds them in the tools' settings.
 *
 * Curve's own commands would not do. `status` fails without snapshotclone, `mds-status` and `etcd-status` midway through
 * an upgrade, and `copysets-status` while any chunkserver is empty.
 */
export const HEALTH = `${PRELUDE}
if [[ -e /etc/curvefs/tools.conf ]]; then
  flavor=curvefs conf=/etc/curvefs/tools.conf metric=curvefs_mds_status
else
  flavor=curvebs conf=/etc/curve/tools.conf metric=mds_status
fi
problems=0

problem() {
  echo "$*"
  problems=$((problems + 1))
}

list() {
  sed -n "/^$1=/ { s/^[^=]*=//; s/#.*//; s/,/ /g; p }" "$conf"
}

page() {
  curl --silent --fail --globoff --noproxy '*' --max-time 5 "http://$1"
}

mds_dummy_addresses() {
  [[ $flavor == curvebs ]] || { list mdsDummyAddr; return; }
  local members=($(list mdsAddr)) ports=($(list mdsDummyPort))
  for i in "\${!members[@]}"; do echo "\${members[i]%:*}:\${ports[i]:-\${ports[0]}}"; done
}

check_chunkservers() {
  local report status=0 totals='total copysets: ([0-9]+), unhealthy copysets: ([0-9]+)' empty
  report=$(timeout 300 /curvebs/tools/sbin/curve_ops_tool copysets-status -detail 2>&1) || status=$?
  [[ $report =~ $totals ]] || { problem "copysets-status gave no answer: $report"; return; }
  local total=\${BASH_REMATCH[1]} unhealthy=\${BASH_REMATCH[2]}
  echo "Copysets: $((total - unhealthy)) of $total are healthy."
  ((status != 0)) || return 0
  local faults
  faults=$(sed -n -E '/^service-exception|^copyset-load-exception|^unhealthy copysets statistic: \\{[^}]|not consistent| fail!$/p' <<<"$report")
  if ((unhealthy > 0)) || [[ -n $faults ]]; then problem "$faults"; return; fi
  empty=$(sed -n '/^Some copysets not found on chunkserver/p' <<<"$report" | wc -l)
  ((empty > 0)) && echo "Chunkservers that hold no copyset: $empty." || problem "$report"
}

check_metaservers() {
  for server in $(list metaserverAddr); do
    page "$server/health" >/dev/null || problem "The metaserver at $server does not answer."
  done
  timeout 300 /curvefs/tools/sbin/curvefs_tool status-copyset >/dev/null 2>&1 ||
    problem "curvefs_tool status-copyset finds copysets that are not healthy."
}

for member in $(list etcdAddr); do
  [[ $(page "$member/health") == *'"health":"true"'* ]] || problem "etcd at $member does not answer, or has no quorum."
done

leaders=0
for member in $(mds_dummy_addresses); do
  role=$(page "$member/vars/$metric") || problem "The mds at $member does not answer."
  [[ $role != *leader* ]] || leaders=$((leaders + 1))
done

if ((leaders != 1)); then
  problem "mds has $leaders leaders."
elif [[ $flavor == curvebs ]]; then
  check_chunkservers
else
  check_metaservers
fi

((problems == 0)) || exit 1
echo "Curve is healthy."
`;
