import type { StepInput } from '../../plan/blueprint.js';
import { HEALTH } from './health-script.js';
import type { Cluster, Role } from './model.js';
import { PRELUDE } from './scripts.js';

type Members = NonNullable<StepInput['members']>;

export const ZONE_LABEL = 'operator.curve.io/zone';

// These scripts run in pods that an earlier version made, so they rest on no file but the daemon's own settings. That
// file is their first argument.

const READS_SETTINGS = `${PRELUDE}
conf=$0
setting() {
  sed -n -E "/^$1 *[=:]/ { s/^[^=:]*[=:]//; s/#.*//; s/[[:space:]]//g; p }" "$conf"
}
# Status 126 says that there is no answer, which is not the same as no.
page() {
  curl --silent --show-error --fail --globoff --noproxy '*' --max-time 5 "$1" || exit 126
}
`;

const ETCD_LEADS = `${READS_SETTINGS}
metrics=$(page "$(setting advertise-client-urls)/metrics")
[[ $metrics == *$'\\n''etcd_server_is_leader 1'* ]]
`;

/** The second argument is etcdctl. */
const ETCD_IS_WHOLE = `${READS_SETTINGS}
ETCDCTL_API=3 exec "$1" --endpoints "$(setting advertise-client-urls)" endpoint health --cluster
`;

/** The further arguments are the setting for the dummy port, and the variable that holds the role. */
const MDS_LEADS = `${READS_SETTINGS}
address=$(setting mds.listen.addr)
role=$(page "http://\${address%:*}:$(setting "$1")/vars/$2")
[[ $role == *leader* ]]
`;

/** The tool calls an empty server unhealthy, so for that one the second argument, the health script, decides. */
const COPYSETS_ARE_WHOLE = `${READS_SETTINGS}
report=$(/curvebs/tools/sbin/curve_ops_tool check-chunkserver "-chunkserverAddr=$(setting global.ip):$(setting global.port)" 2>&1) && exit 0
[[ $report == *'total copysets: 0,'* ]] || fail "$report"
exec bash -c "$1"
`;

/**
 * A leader that stops hands over to the lowest address, and mds gives a restarted server none for half an hour. It goes
 * by what the last heartbeats said, so it is asked again after the next.
 */
const SPREAD_LEADERS = `${READS_SETTINGS}
tool=/curvebs/tools/sbin/curve_ops_tool
spread() {
  "$tool" rapid-leader-schedule
  until [[ $("$tool" check-operator -opName=transfer_leader -leaderOpInterval=1) == *'Operator num is 0'* ]]; do sleep 1; done
}
spread
sleep $(($(setting mds.heartbeat_interval) + 2))
spread
`;

export function membersOf({ root, flavor }: Cluster, role: Role): Members {
  const run = (script: string, ...args: string[]): Members['mayStop'] => ({
    exec: ['bash', '-c', script, `${root}/${role}/conf/${role}.conf`, ...args],
  });
  const isBlock = flavor === 'curvebs';
  const isWhole = isBlock ? run(COPYSETS_ARE_WHOLE, HEALTH) : run(HEALTH);
  const servers = { groupBy: ZONE_LABEL, mayStop: isWhole, recovered: isWhole };
  return {
    // A leader hands over by itself as it stops.
    etcd: { isLeader: run(ETCD_LEADS), mayStop: run(ETCD_IS_WHOLE, `${root}/etcd/sbin/etcdctl`) },
    mds: {
      isLeader: isBlock
        ? run(MDS_LEADS, 'mds.dummy.listen.port', 'mds_status')
        : run(MDS_LEADS, 'mds.dummy.port', 'curvefs_mds_status'),
    },
    chunkserver: { ...servers, afterAll: run(SPREAD_LEADERS) },
    metaserver: servers,
    snapshotclone: {},
  }[role];
}
